"""The C headers in ctypes. tests/python/test_abi.py holds each line to include/clnet."""

from ctypes import (
    CFUNCTYPE,
    POINTER,
    Structure,
    c_bool,
    c_char_p,
    c_double,
    c_int,
    c_int32,
    c_int64,
    c_size_t,
    c_uint64,
    c_void_p,
    sizeof,
)
from typing import Any

MAX_RANK = 8
MAX_WINDOW_RANK = 3
NO_VALUE = 0
MAIN_ROUTINE = 0
FREE_SIZE = -1
ANY_RANK = -1
PATIENCE_OFF = -1

# Each enum's names, in the order of their values.
STATUSES = ("ok", "input", "device", "run", "io", "memory", "internal", "interrupted")
DEVICE_TYPES = ("other", "cpu", "gpu")
TYPES = ("f32", "f64", "i32", "i64", "u8", "bool")
REDUCTIONS = ("sum", "product", "max", "min")
DISTRIBUTIONS = ("uniform", "normal")
SCHEDULES = ("auto", "resident", "wide", "no-batch", "sliced")
PLAN_FORMATS = ("summary", "source", "dot")
LIMITS = ("none", "kernels", "occupancy", "launches", "transfers", "host")

OK = STATUSES.index("ok")
INTERRUPTED = STATUSES.index("interrupted")

status = enum = c_int
value = c_int32
handle = pointer = c_void_p
text = c_char_p


class Sized(Structure):
    """A struct that starts with its own size."""

    def __init__(self, **fields: Any) -> None:
        super().__init__(size=sizeof(self), **fields)


class PlatformInfo(Sized):
    _fields_ = (
        ("size", c_size_t),
        ("name", text),
        ("version", text),
        ("device_count", c_int),
        ("problem", text),
    )


class DeviceInfo(Sized):
    _fields_ = (
        ("size", c_size_t),
        ("platform", c_int),
        ("index", c_int),
        ("name", text),
        ("platform_name", text),
        ("driver_version", text),
        ("type", enum),
        ("compute_units", c_int),
        ("memory_bytes", c_int64),
        ("reason", text),
    )


class DeviceUsage(Sized):
    _fields_ = (
        ("size", c_size_t),
        ("rank", c_int),
        ("platform", c_int),
        ("index", c_int),
        ("name", text),
        ("type", enum),
        ("work_share", c_double),
        ("busy_share", c_double),
        ("bytes_exchanged", c_int64),
    )


class Window(Sized):
    _fields_ = (
        ("size", c_size_t),
        ("extent", c_int64 * MAX_WINDOW_RANK),
        ("stride", c_int64 * MAX_WINDOW_RANK),
        ("dilation", c_int64 * MAX_WINDOW_RANK),
        ("pad_before", c_int64 * MAX_WINDOW_RANK),
        ("pad_after", c_int64 * MAX_WINDOW_RANK),
        ("groups", c_int64),
    )


class Binding(Structure):
    _fields_ = (("name", text), ("value", value))


class SessionOptions(Sized):
    _fields_ = (
        ("size", c_size_t),
        ("seed", c_uint64),
        ("schedule", enum),
        ("profile", handle),
        ("resettable", c_bool),
    )


class Samples(Sized):
    _fields_ = (
        ("size", c_size_t),
        ("name", text),
        ("probe", c_int),
        ("type", enum),
        ("first", c_int64),
        ("count", c_int64),
        ("replicas", c_int64),
        ("elements", c_int64),
        ("data", pointer),
    )


SamplesCallback = CFUNCTYPE(status, pointer, POINTER(Samples))
ProgressCallback = CFUNCTYPE(c_bool, pointer, c_int64, c_int64)
StartCallback = CFUNCTYPE(None, pointer)


class RunOptions(Sized):
    _fields_ = (
        ("size", c_size_t),
        ("on_samples", SamplesCallback),
        ("on_progress", ProgressCallback),
        ("context", pointer),
        ("on_start", StartCallback),
    )


class Report(Sized):
    _fields_ = (
        ("size", c_size_t),
        ("steps", c_int64),
        ("launches", c_int64),
        ("bytes_to_device", c_int64),
        ("bytes_from_device", c_int64),
        ("device_bytes", c_int64),
        ("compile_seconds", c_double),
        ("run_seconds", c_double),
        ("restored_steps", c_int64),
    )


class Array(Structure):
    _fields_ = (
        ("type", enum),
        ("rank", c_int),
        ("shape", c_int64 * MAX_RANK),
        ("data", pointer),
    )


class DataOptions(Sized):
    _fields_ = (
        ("size", c_size_t),
        ("target", text),
        ("loss", enum),
        ("model", handle),
        ("part", enum),
    )


class NamedArray(Structure):
    _fields_ = (
        ("name", text),
        ("array", Array),
    )


class Port(Sized):
    _fields_ = (
        ("size", c_size_t),
        ("name", text),
        ("type", enum),
        ("rank", c_int),
        ("shape", c_int64 * MAX_RANK),
        ("optional", c_bool),
        ("decides_shapes", c_bool),
    )


class InferenceOptions(Sized):
    _fields_ = (
        ("size", c_size_t),
        ("seed", c_uint64),
        ("schedule", enum),
        ("profile", handle),
    )


class Epoch(Sized):
    _fields_ = (
        ("size", c_size_t),
        ("number", c_int64),
        ("epochs", c_int64),
        ("loss", c_double),
        ("accuracy", c_double),
        ("test_loss", c_double),
        ("test_accuracy", c_double),
        ("examples_per_second", c_double),
        ("validation_loss", c_double),
        ("validation_accuracy", c_double),
        ("learning_rate", c_double),
        ("restored", c_bool),
    )


class TrainSummary(Sized):
    _fields_ = (
        ("size", c_size_t),
        ("best_epoch", c_int64),
        ("stopped_early", c_bool),
        ("streamed", c_bool),
        ("data_wait_seconds", c_double),
        ("data_wait_share", c_double),
    )


EpochCallback = CFUNCTYPE(c_bool, pointer, POINTER(Epoch))


class TrainOptions(Sized):
    _fields_ = (
        ("size", c_size_t),
        ("epochs", c_int64),
        ("batch", c_int64),
        ("optimizer", enum),
        ("loss", enum),
        ("learning_rate", c_double),
        ("momentum", c_double),
        ("scale", c_double),
        ("seed", c_uint64),
        ("schedule", enum),
        ("no_shuffle", c_bool),
        ("out", text),
        ("on_progress", ProgressCallback),
        ("on_epoch", EpochCallback),
        ("context", pointer),
        ("rate_schedule", enum),
        ("rate_decay", c_double),
        ("rate_period", c_int64),
        ("warmup_steps", c_int64),
        ("weight_decay", c_double),
        ("clip_norm", c_double),
        ("freeze_count", c_int),
        ("freeze", POINTER(text)),
        ("validation", c_double),
        ("patience", c_int64),
        ("crop", c_bool),
        ("flip", c_bool),
        ("standardize", c_bool),
        ("pad", c_int64),
        ("stream", c_bool),
        ("data_limit", c_int64),
        ("log", text),
        ("checkpoint", text),
        ("resume", c_bool),
        ("checkpoint_seconds", c_double),
        ("profile", handle),
        ("summary", POINTER(TrainSummary)),
        ("usage", handle),
    )


class SweepOptions(Sized):
    _fields_ = (
        ("size", c_size_t),
        ("depth_count", c_int),
        ("depths", POINTER(c_int64)),
        ("width_count", c_int),
        ("widths", POINTER(c_int64)),
        ("learning_rate_count", c_int),
        ("learning_rates", POINTER(c_double)),
        ("seeds", c_int64),
        ("seed", c_uint64),
        ("split_seed", c_uint64),
        ("epochs", c_int64),
        ("batch", c_int64),
        ("patience", c_int64),
        ("loss", enum),
        ("scale", c_double),
        ("schedule", enum),
        ("out", text),
        ("on_progress", ProgressCallback),
        ("context", pointer),
        ("profile", handle),
        ("usage", handle),
    )


class SweepMember(Sized):
    _fields_ = (
        ("size", c_size_t),
        ("depth", c_int64),
        ("width", c_int64),
        ("learning_rate", c_double),
        ("seed", c_uint64),
        ("parameters", c_int64),
        ("epochs", c_int64),
        ("best_epoch", c_int64),
        ("diverged", c_bool),
        ("validation_loss", c_double),
        ("validation_accuracy", c_double),
        ("test_loss", c_double),
        ("test_accuracy", c_double),
    )


class TuneOptions(Sized):
    _fields_ = (
        ("size", c_size_t),
        ("dry_run", c_bool),
        ("on_progress", ProgressCallback),
        ("context", pointer),
    )


class TunedConstant(Sized):
    _fields_ = (
        ("size", c_size_t),
        ("name", text),
        ("meaning", text),
        ("default_value", c_double),
        ("measured", c_double),
        ("chosen", c_double),
        ("speedup", c_double),
    )


class ProfileTotals(Sized):
    _fields_ = (
        ("size", c_size_t),
        ("seconds", c_double),
        ("kernel_seconds", c_double),
        ("upload_seconds", c_double),
        ("download_seconds", c_double),
        ("gap_seconds", c_double),
        ("host_seconds", c_double),
        ("setup_seconds", c_double),
        ("setup_bytes", c_int64),
        ("uploads", c_int64),
        ("downloads", c_int64),
        ("bytes_to_device", c_int64),
        ("bytes_from_device", c_int64),
        ("launch_count", c_int),
        ("limit", enum),
        ("verdict", text),
    )


class ProfileLaunch(Sized):
    _fields_ = (
        ("size", c_size_t),
        ("session", c_int),
        ("routine", text),
        ("index", c_int),
        ("kind", text),
        ("name_count", c_int),
        ("names", POINTER(text)),
        ("groups", c_int64),
        ("calls", c_int64),
        ("seconds", c_double),
        ("flops", c_double),
        ("bytes", c_double),
    )


def fields(struct: Structure) -> dict[str, Any]:
    """Its fields by name, without `size`."""
    return {name: getattr(struct, name) for name, *_ in struct._fields_ if name != "size"}


# By name without "clnet_": the result's type, then those of the arguments.
Signatures = dict[str, tuple[Any, ...]]

# These return at once, so they keep the GIL: getting it back can take far longer than they do.
QUICK_FUNCTIONS: Signatures = {
    "last_error": (text,),
    "version": (text,),
    "text_destroy": (None, pointer),
    "graph_create": (handle,),
    "graph_destroy": (None, handle),
    "graph_status": (status, handle),
    "graph_set_replicas": (None, handle, c_int64),
    "graph_begin_routine": (c_int, handle, text),
    "label": (None, handle, text),
    "input": (value, handle, text, enum, c_int, pointer),
    "constant": (value, handle, enum, c_int, pointer, pointer),
    "replica_constant": (value, handle, enum, c_int, pointer, pointer),
    "scalar": (value, handle, c_double),
    "state": (value, handle, text, enum, c_int, pointer, pointer),
    "state_from": (value, handle, text, value),
    "step": (value, handle),
    "iota": (value, handle, c_int64),
    "random": (value, handle, enum, c_int, pointer),
    "random_once": (value, handle, enum, c_int, pointer),
    "slice": (value, handle, value, c_int, c_int64, c_int64, c_int64),
    "transpose": (value, handle, value, pointer),
    "broadcast": (value, handle, value, c_int, pointer),
    "reshape": (value, handle, value, c_int, pointer),
    "concat": (value, handle, c_int, pointer, c_int),
    "map": (value, handle, text, c_int, pointer),
    "statements": (None, handle, text, c_int, pointer, c_int, pointer),
    "cast": (value, handle, value, enum),
    "reduce": (value, handle, enum, value, c_int, pointer),
    "matmul": (value, handle, value, value),
    "conv": (value, handle, value, value, POINTER(Window)),
    "conv_transposed": (value, handle, value, value, POINTER(Window)),
    "gather": (value, handle, value, value, c_int),
    "set_next": (None, handle, value, value),
    "probe_every": (None, handle, text, value, c_int64),
    "value_shape": (c_int, handle, value, pointer, pointer),
    "ranking_count": (c_int, handle),
    "ranking_describe": (status, handle, c_int, POINTER(SweepMember)),
    "ranking_class_count": (c_int, handle),
    "ranking_class_name": (text, handle, c_int),
    "ranking_confusion": (c_int64, handle, c_int, c_int),
    "ranking_rows": (c_int64, handle, enum, pointer),
    "session_steps": (c_int64, handle),
    "session_report": (status, handle, POINTER(Report)),
}

FUNCTIONS: Signatures = {
    "set_warning_handler": (None, pointer, pointer),
    "platform_count": (status, pointer),
    "platform_describe": (status, c_int, POINTER(PlatformInfo)),
    "platform_describe_device": (status, c_int, c_int, POINTER(DeviceInfo)),
    "device_create": (status, text, text, pointer),
    "device_destroy": (None, handle),
    "usage_create": (status, pointer),
    "usage_destroy": (None, handle),
    "usage_count": (c_int, handle),
    "usage_describe": (status, handle, c_int, POINTER(DeviceUsage)),
    "usage_advice": (text, handle),
    "device_describe": (status, handle, POINTER(DeviceInfo)),
    "graph_plan": (status, handle, handle, POINTER(SessionOptions), enum, pointer),
    "session_create": (status, handle, handle, POINTER(SessionOptions), pointer),
    "session_destroy": (None, handle),
    "session_run_routine": (status, handle, c_int, c_int64, POINTER(RunOptions)),
    "session_call": (status, handle, c_int, pointer, pointer),
    "session_reset": (status, handle, c_uint64),
    "session_write": (status, handle, text, pointer, c_size_t),
    "session_read": (status, handle, text, pointer, c_size_t),
    "session_save": (status, handle, text),
    "session_restore": (status, handle, text),
    "file_is_onnx": (c_bool, text),
    "inference_load": (status, handle, text, POINTER(InferenceOptions), pointer),
    "inference_destroy": (None, handle),
    "inference_input_count": (c_int, handle),
    "inference_output_count": (c_int, handle),
    "inference_describe_input": (status, handle, c_int, POINTER(Port)),
    "inference_describe_output": (status, handle, c_int, POINTER(Port)),
    "inference_run": (status, handle, c_int, POINTER(NamedArray), pointer),
    "inference_report": (status, handle, POINTER(Report)),
    "model_load": (status, text, c_int, POINTER(text), pointer),
    "model_destroy": (None, handle),
    "data_load": (status, text, POINTER(DataOptions), pointer),
    "data_set_class_names": (status, handle, c_int, POINTER(text)),
    "data_create": (status, *[POINTER(Array)] * 4, pointer),
    "data_destroy": (None, handle),
    "optimizer_from_name": (status, text, pointer),
    "rate_schedule_from_name": (status, text, pointer),
    "loss_from_name": (status, text, pointer),
    "train": (status, handle, handle, handle, POINTER(TrainOptions), POINTER(Report)),
    "sweep": (status, handle, handle, POINTER(SweepOptions), pointer, POINTER(Report)),
    "ranking_destroy": (None, handle),
    "tune": (status, handle, POINTER(TuneOptions), pointer),
    "tuning_destroy": (None, handle),
    "tuning_constant_count": (c_int, handle),
    "tuning_describe_constant": (status, handle, c_int, POINTER(TunedConstant)),
    "device_is_tuned": (c_bool, handle),
    "device_tuning_path": (status, handle, pointer),
    "device_forget_tuning": (status, handle),
    "file_check_writable": (status, text),
    "file_is_same": (c_bool, text, text),
    "profile_create": (status, pointer),
    "profile_destroy": (None, handle),
    "profile_summarize": (status, handle, POINTER(ProfileTotals)),
    "profile_describe_launch": (status, handle, c_int, POINTER(ProfileLaunch)),
    "profile_save_trace": (status, handle, text),
}
