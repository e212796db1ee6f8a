"""A CUDA device for a machine that has none. The CPU does the arithmetic, and CUDA's rules are enforced.

Each storage is marked as on the host or on the GPU. An operation that mixes the two fails, and so does
`.numpy()` on the GPU. Recurrent layers pack their weights as cuDNN's do. It says nothing of CUDA's kernels.
"""

import threading
from collections import Counter
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace
from unittest.mock import patch

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

GPU = torch.device("cuda", 0)
CAPABILITIES = {"T4": (7, 5), "H100": (9, 0)}
MEMORY = 1536 * 2**20  # gives a CPU's pass size, so that stored outputs repeat
WAITS = {"item", "tolist", "nonzero", "masked_select", "__bool__", "__float__", "__int__", "__index__"}
MAY_MIX = {"copy_", "view_as", "expand_as", "backward", "_parse_to", "_has_compatible_shallow_copy_type"}


def is_on_gpu(tensor):
    return getattr(tensor.untyped_storage(), "is_on_gpu", False)


def tensors_in(value):
    if isinstance(value, Tensor):
        return [value]
    is_nested = isinstance(value, list | tuple) and value and not isinstance(value[-1], str)
    return [t for item in value if type(item) is not int for t in tensors_in(item)] if is_nested else []


def marked(result, on_gpu):
    for tensor in tensors_in(result):
        tensor.untyped_storage().is_on_gpu = on_gpu
    return result


def names_gpu(device):
    return torch.device(device).type == "cuda"


class StandIn(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.seen = Counter()  # waits for the device, and kernels that must not be used

    def __torch_function__(self, func, types, args=(), kwargs=None):
        name, kwargs = func.__name__, kwargs or {}
        if name == "__get__":
            return self.attribute(func, *args)
        if name in MAY_MIX or name == "__set__":
            return func(*args, **kwargs)
        if name in ("to", "cpu", "cuda", "type_as"):
            return self.moved(*args, *[name] * (name in ("cpu", "cuda")), **kwargs)
        if name == "grad":
            gradients = func(*args, **kwargs)
            return tuple(marked(g, is_on_gpu(t)) for g, t in zip(gradients, args[1], strict=True))
        if (device := kwargs.get("device")) is not None:
            on_gpu = names_gpu(device)
            result = func(*args, **kwargs | {"device": "cpu" if on_gpu else device})
            return marked(result.clone() if name.startswith("as") else result, on_gpu)
        given = [t for value in (*args, *kwargs.values()) for t in tensors_in(value)]
        if not any(map(is_on_gpu, given)):
            return func(*args, **kwargs)
        self.check(name, given)
        return marked(func(*args, **kwargs), is_on_gpu(given[0]) or name != "__getitem__")

    def attribute(self, getter, tensor):
        name, value = getattr(getter.__self__, "__name__", ""), getter(tensor)
        if name == "grad":
            return marked(value, is_on_gpu(tensor))
        on_gpu = {"device": GPU, "is_cuda": True, "is_cpu": False}
        return on_gpu[name] if name in on_gpu and is_on_gpu(tensor) else value

    def moved(self, tensor, *targets, copy=False, **options):
        was = on_gpu = is_on_gpu(tensor)
        dtype = tensor.dtype
        for target in (*targets, *options.values()):
            if isinstance(target, Tensor):
                on_gpu, dtype = is_on_gpu(target), target.dtype
            elif isinstance(target, torch.dtype):
                dtype = target
            elif isinstance(target, str | torch.device):
                on_gpu = names_gpu(target)
        self.seen["waits"] += was and not on_gpu
        return marked(tensor.to(dtype, copy=copy or was != on_gpu), on_gpu)

    def check(self, name, given):
        first, *others = given
        if name in ("numpy", "__array__"):
            raise TypeError("can't convert cuda:0 device type tensor to numpy.")
        if name in ("__getitem__", "__setitem__"):  # the host may index the GPU, but not the other way round
            is_wrong = not is_on_gpu(first) and any(t.dim() and is_on_gpu(t) for t in others)
            self.seen["waits"] += any(t.dtype == torch.bool for t in others)
        else:
            is_in_place = name.endswith("_") and (name.startswith("__i") or not name.startswith("_"))
            is_wrong = any(t.dim() and not is_on_gpu(t) for t in given)
            is_wrong |= is_in_place and not is_on_gpu(first)
        if is_wrong:
            raise RuntimeError(f"Expected all tensors to be on the same device, in {name}.")
        self.seen["waits"] += name in WAITS
        if name == "scaled_dot_product_attention":
            self.seen["cuDNN attention"] += torch.backends.cuda.cudnn_sdp_enabled()
        if name in ("lstm", "gru"):
            self.seen["float16 recurrence"] += torch.is_autocast_enabled("cpu")


def pack_weights(layer):
    weights = layer._flat_weights
    if weights[0].is_cuda and len({weight.untyped_storage().data_ptr() for weight in weights}) > 1:
        buffer = torch.cat([weight.detach().flatten() for weight in weights])
        for weight, part in zip(weights, buffer.split([w.numel() for w in weights]), strict=True):
            weight.data = part.view_as(weight)


def on_the_cpu(function):
    def call(device_type="cuda", *args, **kwargs):
        return function(device_type.replace("cuda", "cpu"), *args, **kwargs)

    return call


@contextmanager
def stand_in_gpu(model="T4"):
    """Within it, `torch.cuda` reports one GPU of this model. Yields the counts of what that has seen."""
    mode, run, scripted = StandIn(), threading.Thread.run, torch.jit.ScriptFunction.__call__
    answers = {
        "is_available": True,
        "is_current_stream_capturing": False,
        "get_device_capability": CAPABILITIES[model],
        "get_device_name": f"a stand-in for the {model}",
        "get_device_properties": SimpleNamespace(total_memory=MEMORY),
        "max_memory_allocated": 0,
    } | dict.fromkeys(("synchronize", "get_rng_state", "set_rng_state"))

    def run_in_mode(thread):  # a mode holds in one thread only
        with mode:
            run(thread)

    def run_script(function, *args):  # and never sees into TorchScript
        return marked(scripted(function, *args), any(map(is_on_gpu, tensors_in(args))))

    with ExitStack() as stack:
        stack.enter_context(patch.object(torch.jit.ScriptFunction, "__call__", run_script))
        for name, answer in answers.items():
            stack.enter_context(patch.object(torch.cuda, name, lambda *_, answer=answer: answer))
        for name in ("autocast", "is_autocast_enabled", "get_autocast_dtype"):
            stack.enter_context(patch.object(torch, name, on_the_cpu(getattr(torch, name))))
        stack.enter_context(patch.object(torch.nn.RNNBase, "flatten_parameters", pack_weights))
        stack.enter_context(patch.object(threading.Thread, "run", run_in_mode))
        with mode:
            yield mode.seen
