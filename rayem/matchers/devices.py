"""Whether this process can compute on a GPU. Ray also counts GPUs that this build of torch cannot use."""

from rayem.errors import cause


def gpu_problem() -> str | None:
    """Return why torch cannot use a GPU here, or None if it can."""
    import torch

    if not torch.cuda.is_available():
        return f"torch {torch.__version__} finds no GPU and driver that it supports"
    try:
        # A GPU older than torch's kernels passes for available, and fails on its first product.
        square = torch.ones(2, 2, device="cuda")
        (square @ square).sum().item()
    except RuntimeError as error:
        return f"torch {torch.__version__} cannot compute on the GPU ({cause(error)})"
    return None


def own_device(wants_gpu: bool) -> str:
    """Return the device for work that stays in this process. torch is imported only if the work wants a GPU."""
    return "cuda" if wants_gpu and gpu_problem() is None else "cpu"


def gpu_name() -> str:
    import torch

    return f"{torch.cuda.get_device_name()}, with CUDA {torch.version.cuda}"


def summed_over_workers(number: float, device: str) -> float:
    """Add up a number over the torch process group, on the devices that its workers train on."""
    import torch

    torch.distributed.all_reduce(total := torch.tensor(number, device=device))
    return total.item()
