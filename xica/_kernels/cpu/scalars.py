"""Writing scalar loops as LLVM IR: Python's operators on a `Value` add lines to its `Function`."""

import contextlib
from collections.abc import Iterator
from typing import Any

type Operand = Value | int


class Value:
    """A 64-bit integer, which may be an address or a truth value, or a double."""

    def __init__(self, function: "Function", name: str, kind: str = "i64") -> None:
        self.function, self.name, self.kind = function, name, kind

    def __str__(self) -> str:
        return self.name

    def _apply(self, integer_op: str, real_op: str, other: Operand | float) -> "Value":
        op = integer_op if self.kind == "i64" else real_op
        return self.function.value(f"{op} {self.kind} {self}, {other}", self.kind)

    def __add__(self, other: Operand) -> "Value":
        return self._apply("add", "fadd", other)

    def __sub__(self, other: Operand) -> "Value":
        return self._apply("sub", "fsub", other)

    def __mul__(self, other: Operand) -> "Value":
        return self._apply("mul", "fmul", other)

    def __floordiv__(self, other: Operand) -> "Value":
        return self._apply("sdiv", "", other)

    def __lt__(self, other: Operand | float) -> "Value":
        return self.function.value(f"zext i1 {self._apply('icmp slt', 'fcmp olt', other)} to i64")

    def __gt__(self, other: Operand | float) -> "Value":
        return self.function.value(f"zext i1 {self._apply('icmp sgt', 'fcmp ogt', other)} to i64")


class Memory:
    """An array of this LLVM type at an address. Entries of type float are read and written as doubles."""

    def __init__(self, address: Value, kind: str = "i64") -> None:
        self._code, self._kind = address.function, kind
        self._start = self._code.value(f"inttoptr i64 {address} to ptr")

    def _place(self, index: Operand) -> Value:
        return self._code.value(f"getelementptr {self._kind}, ptr {self._start}, i64 {index}")

    def __getitem__(self, index: Operand) -> Value:
        value = self._code.value(f"load {self._kind}, ptr {self._place(index)}", self._kind)
        return (
            self._code.value(f"fpext float {value} to double", "double") if self._kind == "float" else value
        )

    def __setitem__(self, index: Operand, value: Operand) -> None:
        value = self._code.value(f"fptrunc double {value} to float") if self._kind == "float" else value
        self._code.lines.append(f"store {self._kind} {value}, ptr {self._place(index)}")


class Function:
    """It takes integers and gives nothing."""

    def __init__(self, name: str, n_arguments: int) -> None:
        self.arguments = [Value(self, f"%a{i}") for i in range(n_arguments)]
        self.lines = [f"define void @{name}({', '.join(f'i64 {a}' for a in self.arguments)}) nounwind {{"]

    def __str__(self) -> str:
        return "\n".join([*self.lines, "ret void", "}", ""])

    def value(self, expression: str, kind: str = "i64") -> Value:
        self.lines.append(f"{(value := Value(self, f'%v{len(self.lines)}', kind))} = {expression}")
        return value

    def record(self, kind: Any, address: Value, index: Operand = 0) -> Any:
        """An entry of an array of named tuples of integers."""
        size, words = len(kind._fields), Memory(address)
        return kind._make(words[index * size + i] for i in range(size))

    def select(self, condition: Value, then: Operand, otherwise: Operand) -> Value:
        return self.value(
            f"select i1 {self.value(f'icmp ne i64 {condition}, 0')}, i64 {then}, i64 {otherwise}"
        )

    def call(self, address: Value, *arguments: Operand) -> None:
        pointer = self.value(f"inttoptr i64 {address} to ptr")
        self.lines.append(f"call void {pointer}({', '.join(f'i64 {a}' for a in arguments)})")

    @contextlib.contextmanager
    def when(self, condition: Value) -> Iterator[None]:
        label = f"if{len(self.lines)}"
        holds = self.value(f"icmp ne i64 {condition}, 0")
        self.lines.append(f"br i1 {holds}, label %{label}, label %{label}.end\n{label}:")
        yield
        self.lines.append(f"br label %{label}.end\n{label}.end:")

    @contextlib.contextmanager
    def each(self, start: Operand, stop: Operand, step: Operand = 1) -> Iterator[Value]:
        """``for index in range(start, stop, step)``."""
        label = f"for{len(self.lines)}"
        self.lines.append(f"br label %{label}.before\n{label}.before:\nbr label %{label}\n{label}:")
        index = self.value(f"phi i64 [{start}, %{label}.before], [%{label}.next, %{label}.again]")
        with self.when(index < stop):
            yield index
            self.lines.append(
                f"br label %{label}.again\n{label}.again:\n%{label}.next = add i64 {index}, {step}"
            )
            self.lines.append(f"br label %{label}\n{label}.never:")
