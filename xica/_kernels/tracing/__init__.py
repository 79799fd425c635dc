"""From a formula to straight-line code.

`tracer` runs the formula on `symbolic` arrays, which records a `graph` of real scalars. `schedule` cuts the
graph into passes over the samples and updates of each problem's small matrices.
"""
