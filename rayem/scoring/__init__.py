"""The one way from a trained matcher and pairs to scores, for sweeps, `rayem score` and MLflow models."""
