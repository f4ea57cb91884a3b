"""Records a PyTorch run for `clearhead diagnose` and `clearhead report`.

The loss and the gradient norm are recorded at each step, and each attention head's max logit and
entropy at intervals. In a training loop:

    watch = clearhead_watch.Watch(model, "runs/mine")
    for batch in batches:
        loss = model(**batch).loss
        loss.backward()
        watch.step(loss)  # before the gradients are clipped
        ...

With a Hugging Face Trainer:

    Trainer(..., callbacks=[clearhead_watch.Callback("runs/mine", every=50)])
"""

from __future__ import annotations

import atexit
import contextlib
import inspect
import json
import math
import os
import time
import types
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import _disable_current_modes

__all__ = ["Callback", "Watch"]
__version__ = "0.1.0"

_WRITER = "clearhead_watch"
_BLOCK_SIZE = 1 << 24  # The logits are measured in blocks of at most this many,
_CPU_BLOCK_SIZE = 1 << 19  # or of as many as fit in a CPU's cache.
_SECONDS_BETWEEN_WRITES = 10  # Writing makes the host wait for the GPU.


# Measuring attention


@dataclass
class _Heads:
    """The statistics of some queries, with one element for each head."""

    max_logit: Tensor
    entropy_sum: Tensor
    queries: Tensor

    def __add__(self, other: _Heads) -> _Heads:
        return _Heads(
            torch.maximum(self.max_logit, other.max_logit),
            self.entropy_sum + other.entropy_sum,
            self.queries + other.queries,
        )


def _mask_level(dtype: torch.dtype) -> float:
    """An additive mask takes a logit below this, whether it holds -inf, finfo.min or -1e9."""
    return max(torch.finfo(dtype).min / 2, -1e8)


def _by_head(x: Tensor) -> Tensor:
    """Reshapes to [batch, heads, rows, columns]. A tensor without a head axis has one head."""
    return x.flatten(1, -3) if x.dim() >= 4 else x.reshape(-1, 1, *x.shape[-2:])


def _measure(
    block: Callable[[slice], Tensor], shape: torch.Size, mask: Tensor | None, level: float
) -> _Heads:
    """`block` returns a new f32 tensor with the masked logits of a range of queries."""
    batch, heads, queries, keys = shape
    on_cpu = block(slice(0, 1)).is_cpu
    rows = max(16, (_CPU_BLOCK_SIZE if on_cpu else _BLOCK_SIZE) // (batch * heads * keys))
    tops, entropies = [], []
    for first in range(0, queries, rows):
        z = block(slice(first, min(first + rows, queries)))
        top = z.amax(-1, keepdim=True)
        # With z = logit - top and total = sum(e^z), the entropy is ln(total) - sum(z e^z) / total.
        # The clamp keeps a masked logit from giving 0 times infinity.
        weights = z.sub_(top).clamp_(min=-60).exp()
        total = weights.sum(-1)
        entropies.append(total.log() - z.mul_(weights).sum(-1) / total)
        tops.append(top.squeeze(-1))
    top, entropy = torch.cat(tops, -1), torch.cat(entropies, -1)

    # A query is padding if it sees no key, or if no query sees the key at its position.
    padding = top <= level
    if mask is not None and queries == keys:
        padding = padding | (mask.amax(-2) <= level)
    return _Heads(
        top.masked_fill(padding, -math.inf).amax((0, 2)),
        entropy.masked_fill(padding, 0).sum((0, 2)),
        (~padding).sum((0, 2)),
    )


def _measure_softmax(logits: Tensor) -> _Heads:
    """Eager attention has already applied its scale, soft-cap and mask to these logits."""
    logits = _by_head(logits)
    return _measure(
        lambda rows: logits[:, :, rows].to(torch.float32, copy=True),
        logits.shape,
        logits,
        _mask_level(logits.dtype),
    )


def _measure_sdpa(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> _Heads:
    """Takes the arguments of scaled_dot_product_attention, and computes its logits again."""
    if enable_gqa:
        key = key.repeat_interleave(query.size(-3) // key.size(-3), -3)
    leading = torch.broadcast_shapes(query.shape[:-2], key.shape[:-2])
    scale = query.size(-1) ** -0.5 if scale is None else scale
    q = _by_head((query.float() * scale).expand(*leading, -1, -1)).contiguous()
    k = _by_head(key.float().expand(*leading, -1, -1)).contiguous()
    mask, level = attn_mask, _mask_level(torch.float32)
    if mask is not None:
        mask = torch.where(mask, 0.0, -math.inf) if mask.dtype == torch.bool else mask
        level = _mask_level(mask.dtype)
        mask = _by_head(mask.expand(*leading, q.size(2), k.size(2)))

    def block(rows: slice) -> Tensor:
        seen = slice(0, rows.stop if is_causal else None)
        logits = q[:, :, rows] @ k[:, :, seen].mT
        if is_causal:
            corner = logits[..., rows.start :]
            corner.masked_fill_(corner.new_ones(corner.shape[-2:]).triu(1).bool(), -math.inf)
        return logits if mask is None else logits.add_(mask[:, :, rows, seen])

    return _measure(block, torch.Size([*q.shape[:3], k.size(2)]), mask, level)


def _callers() -> Iterator[dict[str, Any]]:
    """Yields the local variables of each function that is running, from the innermost out."""
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        yield frame.f_locals


# F.multi_head_attention_forward hands itself whole to a TorchFunctionMode, which then cannot see
# inside it. This copy runs the same code without that first step.
_open_multi_head_attention = types.FunctionType(
    F.multi_head_attention_forward.__code__,
    {**vars(F), "has_torch_function": lambda tensors: False},
    argdefs=F.multi_head_attention_forward.__defaults__,
)


class _AttentionObserver(TorchFunctionMode):
    """Sees every PyTorch call of one forward pass, and measures those that are attention."""

    def __init__(self, model: nn.Module, layers: dict[str, _Heads]) -> None:
        super().__init__()
        self.names = {id(module): name for name, module in model.named_modules()}
        self.layers = layers
        self.calls: Counter[str] = Counter()
        self.shifted: tuple[Tensor, Tensor] | None = None
        self.error: Exception | None = None

    def __torch_function__(
        self, func: Callable[..., Any], classes: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if torch.compiler.is_compiling():
            return func(*args, **kwargs)
        if func is F.multi_head_attention_forward:
            with self:
                return _open_multi_head_attention(*args, **kwargs)
        result = func(*args, **kwargs)
        try:
            self.observe(func, args, kwargs, result)
        except Exception as error:  # Running out of memory here must not end the training.
            self.error = error.with_traceback(None)
        return result

    def observe(self, func: Callable[..., Any], args: Any, kwargs: Any, result: Any) -> None:
        if func is F.scaled_dot_product_attention:
            self.record(result, lambda: _measure_sdpa(*args, **kwargs))
        elif func in (F.softmax, torch.softmax, Tensor.softmax):
            self.observe_softmax(*args, **kwargs)
        elif func in (Tensor.sub, Tensor.__sub__, torch.sub) and len(args) == 2:
            # Some models subtract each row's maximum before the softmax, which would hide it.
            if result.dim() >= 3 and getattr(args[1], "shape", ()) == (*result.shape[:-1], 1):
                self.shifted = (result, args[0])

    def observe_softmax(self, input: Tensor, dim: int | None = None, *_: Any, **__: Any) -> None:
        shifted, self.shifted = self.shifted, None
        logits = shifted[1] if shifted and shifted[0] is input else input
        if logits.dim() < 3 or dim not in (-1, logits.dim() - 1):
            return
        if logits.dim() > 3:
            return self.record(logits, lambda: _measure_softmax(logits))
        # Three axes may be [batch * heads, queries, keys], or one head of self-attention. Any
        # other softmax, such as a router's or a classifier's, is not attention.
        heads = getattr(self.running_module(), "num_heads", None)
        if isinstance(heads, int) and logits.size(0) % heads == 0:
            self.record(logits, lambda: _measure_softmax(logits.unflatten(0, (-1, heads))))
        elif logits.size(1) == logits.size(2):
            self.record(logits, lambda: _measure_softmax(logits))

    def running_module(self) -> nn.Module | None:
        owners = (variables.get("self") for variables in _callers())
        modules = (each for each in owners if id(each) in self.names)
        return next((each for each in modules if not isinstance(each, nn.Softmax)), None)

    def record(self, like: Tensor, measure: Callable[[], _Heads]) -> None:
        name = self.names.get(id(self.running_module())) or "attention"
        name = name.replace("_orig_mod.", "")
        self.calls[name] += 1
        if self.calls[name] > 1:  # The module is shared between layers.
            name += f" (call {self.calls[name]})"
        # Selective checkpointing counts the ops that it sees, so it must not see these.
        no_autocast = torch.autocast(like.device.type, enabled=False)
        with torch.no_grad(), no_autocast, _disable_current_modes():
            heads = measure()
            self.layers[name] = self.layers[name] + heads if name in self.layers else heads


def _watching_changes_kernels(model: nn.Module) -> bool:
    """Under a TorchFunctionMode, compiled code and nn.MultiheadAttention's fast path give way."""
    return any(
        hasattr(module, "_orig_mod")
        or module._compiled_call_impl is not None
        or (isinstance(module, nn.MultiheadAttention) and not module.training)
        for module in model.modules()
    )


def _run_without_trace(model: nn.Module, args: Any, kwargs: Any) -> None:
    """Runs an uncompiled forward pass that changes no buffer, random state or autocast cache."""
    buffers = {name: buffer.clone() for name, buffer in model.named_buffers()}
    gpus = {weight.device for weight in model.parameters() if weight.is_cuda}
    was_caching = torch.is_autocast_cache_enabled()
    torch.set_autocast_cache_enabled(False)
    try:
        with torch.no_grad(), torch.random.fork_rng(gpus), torch.compiler.set_stance("force_eager"):
            torch.func.functional_call(model, buffers, args, kwargs)
    finally:
        torch.set_autocast_cache_enabled(was_caching)


# Writing the run directory


def _is_first_rank() -> bool:
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        return bool(torch.distributed.get_rank() == 0)
    return os.environ.get("RANK", "0") == "0"


def _snapshot(value: Any) -> Any:
    """Copies a tensor on its own device, because the caller may go on to change it in place."""
    if hasattr(value, "full_tensor"):  # A DTensor is gathered from every rank.
        value = value.full_tensor()
    return value.detach().squeeze().clone() if isinstance(value, Tensor) else value


def _to_json(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _to_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_to_json(item) for item in value]
    if isinstance(value, float):
        return float(f"{value:.9g}") if math.isfinite(value) else None
    return value if value is None or isinstance(value, int) else str(value)


class _RunDirectory:
    """Only ever appends to the metrics. A reader takes steps that go back as a restart."""

    def __init__(self, path: Path, settings: dict[str, Any]) -> None:
        self.run, self.metrics = path / "run.json", path / "metrics.jsonl"
        earlier = json.loads(self.run.read_text()) if self.run.exists() else {}
        if earlier.get("writer") != _WRITER and (self.run.exists() or self.metrics.exists()):
            raise FileExistsError(f"{path} holds another program's run; choose a new directory")
        path.mkdir(parents=True, exist_ok=True)
        self.settings = {**settings, "format": 2, "writer": _WRITER}
        self.write_settings()
        with self.metrics.open("ab+") as file:  # A killed job may have left half a line.
            file.seek(max(file.tell() - 1, 0))
            file.write(b"" if file.read() in (b"", b"\n") else b"\n")

    def write_settings(self) -> None:
        partial = self.run.with_suffix(".partial")
        partial.write_text(json.dumps(_to_json(self.settings), indent=2) + "\n")
        partial.replace(self.run)

    def append(self, rows: list[dict[str, Any]], layers: list[str]) -> None:
        if layers and layers != self.settings.get("attention_layers"):
            self.settings["attention_layers"] = list(layers)
            self.write_settings()
        with self.metrics.open("a") as file:
            file.write("".join(json.dumps(_to_json(row)) + "\n" for row in rows))


def _settings_of(model: nn.Module, optimizer: torch.optim.Optimizer | None) -> dict[str, Any]:
    configs = (module.config for module in model.modules() if hasattr(module, "config"))
    config = next(configs, None)
    config = getattr(config, "text_config", config)
    found = {
        "model": type(model).__name__,
        "parameters": sum(weight.numel() for weight in model.parameters()),
        "init": "unknown",
        "vocab_size": getattr(config, "vocab_size", None),
        "softcap": getattr(config, "attn_logit_softcapping", None),
        "lr": optimizer.defaults.get("lr") if optimizer else None,
    }
    return {name: value for name, value in found.items() if value is not None}


class Watch:
    """Writes a run directory for `model`, from the first rank only.

    Attention is measured at the first step and at each multiple of `every`. A resumed run gives
    the number of steps already done as `start`. With an `optimizer`, the learning rate is
    recorded too. The report shows the `settings`, and the diagnosis reads "softcap" among them.
    """

    _is_due = False

    def __init__(
        self,
        model: nn.Module,
        directory: str | os.PathLike[str],
        every: int = 50,
        *,
        optimizer: torch.optim.Optimizer | None = None,
        start: int = 0,
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        if every < 1 or start < 0:
            raise ValueError(f"every must be 1 or more and start 0 or more, not {every}, {start}")
        self._model, self._every, self._optimizer, self._step = model, every, optimizer, start
        self._directory = None
        if _is_first_rank():
            all_settings = {**_settings_of(model, optimizer), **(settings or {})}
            self._directory = _RunDirectory(Path(directory).absolute(), all_settings)
        self._rows: list[dict[str, Any]] = []
        self._written_at = -math.inf
        self._layer_names: list[str] = []
        self._layers: dict[str, _Heads] = {}
        self._observer: _AttentionObserver | None = None
        self._forward_pass = contextlib.ExitStack()
        self._warned: set[str] = set()
        self._is_due = True
        self._hooks = [
            model.register_forward_pre_hook(self._before_forward, with_kwargs=True),
            model.register_forward_hook(self._after_forward, always_call=True),
        ]
        atexit.register(self.close)

    def step(
        self, loss: Tensor | float, grad_norm: Tensor | float | None = None, **metrics: Any
    ) -> None:
        """Records one optimizer step. Call it after backward() and before clipping.

        If you clip, you can instead call it afterwards with the norm that clipping returned.
        """
        if grad_norm is None:
            grad_norm = self._gradient_norm()
        if self._optimizer is not None:
            metrics.setdefault("lr", self._optimizer.param_groups[0]["lr"])
        self._end_step(loss=loss, grad_norm=grad_norm, **metrics)

    def log(self, **metrics: Any) -> None:
        """Adds metrics, such as val_loss, to the latest step."""
        if not self._hooks:
            raise RuntimeError("this Watch has been closed")
        row = {name: _snapshot(value) for name, value in metrics.items() if value is not None}
        self._rows.append({**row, "step": self._step})
        if time.monotonic() - self._written_at > _SECONDS_BETWEEN_WRITES:
            self.flush()

    def flush(self) -> None:
        """Writes what has been recorded, which otherwise happens every ten seconds and at exit."""
        rows, self._rows, self._written_at = self._rows, [], time.monotonic()
        try:
            if self._directory is not None and rows:
                self._directory.append(rows, self._layer_names)
        except OSError as error:
            self._warn(f"could not write some steps: {error}")

    def close(self) -> None:
        """Writes the last steps, and removes the hooks from the model."""
        self._forward_pass.close()
        while self._hooks:
            self._hooks.pop().remove()
        atexit.unregister(self.close)
        self.flush()

    def __enter__(self) -> Watch:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __getstate__(self) -> dict[str, Any]:
        """Copying or pickling a model copies its hooks. The copy of a Watch does nothing."""
        return {}

    def _before_forward(self, model: nn.Module, args: Any, kwargs: Any) -> None:
        if torch.compiler.is_compiling() or not self._is_due or not torch.is_grad_enabled():
            return
        self._forward_pass.close()  # Ctrl-C may have cut the last pass short.
        self._observer = _AttentionObserver(model, self._layers)
        if not _watching_changes_kernels(model):
            self._forward_pass.enter_context(self._observer)
            return
        try:
            with self._observer:
                _run_without_trace(model, args, kwargs)
        except Exception as error:
            self._observer.error = error.with_traceback(None)

    def _after_forward(self, *_: Any) -> None:
        if not torch.compiler.is_compiling() and self._is_due:
            self._forward_pass.close()

    def _gradient_norm(self) -> Tensor | None:
        grads = [grad for weight in self._model.parameters() if (grad := weight.grad) is not None]
        if not grads:
            self._warn("found no gradients. Call step() after backward() and before zero_grad().")
            return None
        return nn.utils.get_total_norm([g.coalesce().values() if g.is_sparse else g for g in grads])

    def _end_step(self, **metrics: Any) -> None:
        self._step += 1
        self.log(**metrics, **(self._attention_metrics() if self._is_due else {}))
        self._is_due = (self._step + 1) % self._every == 0

    def _attention_metrics(self) -> dict[str, Any]:
        layers, self._layers = self._layers, {}
        observer, self._observer = self._observer, None
        if observer is None:
            self._warn(
                "cannot see this model's attention, because it saw no forward pass with gradients "
                "enabled. Call model(...) and not model.forward(...). If you use torch.compile, "
                "give Watch the module that it returns."
            )
        elif observer.error is not None:
            self._warn(f"cannot see all of this model's attention: {observer.error!r}")
        elif not layers:
            self._warn(
                "cannot see this model's attention, because its forward pass called neither "
                "scaled_dot_product_attention nor a softmax over keys. FlashAttention, "
                "FlexAttention and other fused kernels hide their logits. With transformers, use "
                'attn_implementation="sdpa" or "eager". The loss is still recorded.'
            )
        if not layers:
            return {}
        self._layer_names += [name for name in layers if name not in self._layer_names]
        # A layer that was skipped at this step has an empty list.
        found = [layers.get(name) for name in self._layer_names]
        return {
            "max_logit": [heads.max_logit if heads else [] for heads in found],
            "entropy": [heads.entropy_sum / heads.queries if heads else [] for heads in found],
        }

    def _warn(self, problem: str) -> None:
        if self._directory is not None and problem not in self._warned:
            self._warned.add(problem)
            warnings.warn(f"clearhead_watch {problem}", RuntimeWarning, stacklevel=2)


class Callback:
    """A Watch for the `callbacks` of a Hugging Face Trainer, which also records what that logs."""

    def __init__(self, directory: str | os.PathLike[str], every: int = 50) -> None:
        self._directory, self._every = directory, every
        self._watch: Watch | None = None
        self._step: dict[str, Any] = {}

    def __getattr__(self, name: str) -> Callable[..., None]:
        """Ignores the other events. A subclass of TrainerCallback would need transformers."""
        if not name.startswith("on_"):
            raise AttributeError(name)
        return lambda *args, **kwargs: None

    def on_train_begin(self, args: Any, state: Any, control: Any, model: Any, **_: Any) -> None:
        self.on_train_end()
        settings = {"lr": args.learning_rate, "seed": args.seed}
        settings["checkpoints"] = os.path.abspath(args.output_dir)
        start = state.global_step
        self._watch = Watch(model, self._directory, self._every, start=start, settings=settings)

    def on_step_begin(self, *_: Any, optimizer: Any, **__: Any) -> None:
        self._step = {"lr": _snapshot(optimizer.param_groups[0]["lr"])}

    # The Trainer tells its callbacks the loss only every `logging_steps`, as a mean that leaves
    # out NaN, and it clips the gradients before it calls them. So each step's own loss and
    # gradient norm are read from the variables of its loop.
    def on_substep_end(self, *_: Any, **__: Any) -> None:
        loop = next((variables for variables in _callers() if "tr_loss_step" in variables), {})
        if loop:
            self._step["loss"] = self._step.get("loss", 0) + loop["tr_loss_step"].detach()
            self._step["grad_norm"] = loop.get("grad_norm")

    def on_step_end(self, *_: Any, **__: Any) -> None:
        self.on_substep_end()
        if self._watch is not None:
            self._watch._end_step(**self._step)

    def on_log(self, *_: Any, logs: dict[str, Any], **__: Any) -> None:
        if self._watch is None or "train_runtime" in logs:
            return
        # The Trainer's own "entropy" is that of the predictions.
        names = {"eval_loss": "val_loss", "learning_rate": "lr", "entropy": "token_entropy"}
        renamed = {names.get(name, name): value for name, value in logs.items()}
        self._watch.log(**{k: v for k, v in renamed.items() if self._step.get(k) is None})

    def on_save(self, *_: Any, **__: Any) -> None:
        if self._watch is not None:
            self._watch.flush()

    def on_train_end(self, *_: Any, **__: Any) -> None:
        if self._watch is not None:
            self._watch.close()
        self._watch = None
