"""From a formula to straight-line code.

`tracer` runs the formula on `symbolic` arrays, which records a `graph` of real scalars. `schedule` cuts the
graph into passes over the samples and updates of each problem's small matrices.
"""

from .program import Field, Instruction, Layout, Pass, Program, Spec, Update, real_type_name
from .schedule import schedule
from .tracer import Trace, trace, tracing_error

__all__ = [
    "Field",
    "Instruction",
    "Layout",
    "Pass",
    "Program",
    "Spec",
    "Trace",
    "Update",
    "real_type_name",
    "schedule",
    "trace",
    "tracing_error",
]
