"""The only package that imports Ray: the cluster, Ray Data, Ray Train and Ray Tune."""
