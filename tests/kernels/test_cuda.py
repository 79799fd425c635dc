"""The CUDA source, without a GPU: compiled by NVRTC, and run under the sanitizers."""

import itertools
import subprocess

import numpy as np
import pytest

import xica
from tests.support import emulator, nvrtc
from tests.support.audio import RATE, scene, worst_snr
from tests.support.checks import DTYPES, RULES, mixture
from xica._kernels import cpu
from xica._kernels.cuda import cuda_program
from xica._kernels.cuda.source import SEGMENT, cuda_source, kernel_numbers, threads_per_block
from xica._kernels.fused import FusedKernels
from xica._kernels.tracing.program import Pass
from xica._kernels.wide import WideKernels

pytestmark = pytest.mark.slow


@pytest.fixture
def programs(monkeypatch):
    """The CUDA program of each formula that the test goes on to run on the CPU."""
    recorded = []

    class Recorder(cpu.CpuTarget):
        def compile(self, traced, variant):
            recorded.append(cuda_program(traced))
            return super().compile(traced, variant)

    monkeypatch.setattr("xica._kernels.fused.cached_by_name", lambda _, make: make())
    kernels = FusedKernels(Recorder(*cpu.vector_registers()))
    monkeypatch.setattr("xica._kernels._compilers", lambda _: (kernels, WideKernels))
    return recorded


@pytest.mark.parametrize(
    ("n_sources", "dtype"),
    [*itertools.product([2, 3], DTYPES), (4, "complex128"), (5, "float64"), (6, "complex64"), (8, "float32")],
)
def test_kernels_compile_and_passes_stay_in_registers(programs, n_sources, dtype):
    X = mixture(n_sources, dtype=dtype).signals
    for method in RULES:
        xica.auxica(X, method=method, max_iter=1, tol=0, kernels="fused")
    if n_sources in (2, 6):
        xica.auxica(mixture(20, dtype=dtype).signals, max_iter=9, tol=0, kernels="fused")
        xica.auxica(np.sign(X), kernels="fused", max_iter=101, tol=0)
        xica.fastica(X, max_iter=1, tol=0, kernels="fused", whiten=False)
        xica.natural_gradient(X, contrast="laplace", max_iter=1, tol=0, kernels="fused")

    assert len(programs) >= 7
    for program in programs:
        kernels = nvrtc.compile_kernels(cuda_source(program))
        assert len(kernels) == len(kernel_numbers(program))
        for stage, number in kernel_numbers(program).items():
            assert program.layout.dtype == "float64" or not kernels[number].uses_double
            # A large update holds more than 255 numbers, but it runs once for a whole pass's samples.
            if isinstance(stage, Pass) or n_sources <= 3:
                assert kernels[number].spilled_bytes <= 32  # ptxas may trade a few words for occupancy.


@pytest.mark.parametrize(
    ("n_sources", "dtype", "method"), [(12, "float64", "auto"), (16, "complex128", "iss")]
)
def test_the_largest_passes_fit_a_block(programs, n_sources, dtype, method):
    """NVRTC refuses too much shared memory. Updates use none, and are left out to save a minute."""
    xica.auxica(mixture(n_sources, dtype=dtype).signals, method=method, max_iter=1, tol=0, kernels="fused")
    for program in programs:
        passes = [stage for stage in program.stages if isinstance(stage, Pass)]
        kernels = nvrtc.compile_kernels(cuda_source(program._replace(stages=passes)))
        assert len(kernels) == len(passes)
        assert all(kernels[n].registers * threads_per_block(own) <= 2**16 for n, own in enumerate(passes))


@pytest.mark.parametrize("n_sources", [2, 4])
def test_audio_kernels_compile_and_passes_stay_in_registers(programs, n_sources):
    audio = scene(n_sources).audio
    xica.separate(audio, RATE, kernels="fused")
    for separate in (xica.auxiva, xica.ilrma):
        separate(xica.stft(audio, RATE), max_iter=1, tol=0, kernels="fused")
    xica.StreamSeparator(n_sources, RATE).process(audio)

    assert len(programs) >= 18
    for program in programs:
        kernels = nvrtc.compile_kernels(cuda_source(program))
        for stage, number in kernel_numbers(program).items():
            kernel = kernels[number]
            assert program.layout.dtype == "float64" or not kernel.uses_double
            assert not isinstance(stage, Pass) or kernel.spilled_bytes <= 16


def test_emulated_separation_agrees_with_the_cpu(monkeypatch):
    emulator.require_compiler()
    audio = scene(seconds=1).audio[:, :1000]
    expected = xica.separate(audio, RATE, window_ms=4, kernels="fused").sources
    monkeypatch.setattr("xica._kernels._compilers", lambda _: (emulator.emulated_kernels(), WideKernels))
    assert worst_snr(xica.separate(audio, RATE, window_ms=4, kernels="fused").sources, expected) > 50


def launching_main(program, n_problems=2, n_samples=SEGMENT + 77):
    """Buffers of exactly the size that the launch code gives, so that one step outside them is caught."""
    n_segments = -(-n_samples // SEGMENT)
    lines = [
        f"long long problems = {n_problems}, samples = {n_samples}, segments = {n_segments};",
        "std::vector<real> table(problems * ROW_LENGTH, 1);",
        "std::vector<Sample> signals(problems * N_CHANNELS * samples);",
        "std::vector<Written> out(signals.size()); long long one = 1, zero = 0;",
        "void *t = table.data(), *s = signals.data(), *o = out.data();",
    ]
    for stage, number in kernel_numbers(program).items():
        if isinstance(stage, Pass):
            setup = (
                f"long long n = {sum(stage.loop_sizes)}; std::vector<real> means(problems * segments * n);"
            )
            setup += "void* m = means.data();"
            setup += "void* a[] = {&t, &s, &s, &o, &m, &n, &samples, &segments, &one, &zero};"
            blocks = n_problems * n_segments
        else:
            setup, blocks = "void* a[] = {&t, &problems};", 1
        lines.append(f"{{ {setup} launch(stage{number}, {blocks}, {threads_per_block(stage)}, a); }}")
    return "int main() {\n" + "\n".join(lines) + "\n}"


@pytest.mark.parametrize(
    ("sanitizer", "correct", "planted"),
    [
        ("thread", "tile + t, sums);\n            }\n            __syncthreads();", "tile + t, sums); }"),
        ("address", "t < length; t += WARP", "t <= length; t += WARP"),
    ],
    ids=["races", "bounds"],
)
def test_sanitizers_find_nothing_but_a_planted_fault(programs, tmp_path, sanitizer, correct, planted):
    emulator.require_compiler()
    xica.auxica(mixture(5, dtype="complex64").signals, method="auxica1", max_iter=1, tol=0, kernels="fused")

    def report(source):
        emulator.build(source, tmp_path / "main", f"-fsanitize={sanitizer}")
        # The sanitizers' shadow memory can collide with a randomised address space.
        done = subprocess.run(["setarch", "-R", tmp_path / "main"], capture_output=True, text=True)
        return done.stderr if done.returncode else ""

    sources = [
        cuda_source(program) + launching_main(program) for program in programs if program.layout.signals
    ]
    assert [report(source) for source in sources] == [""] * 5
    assert any("Sanitizer" in report(source.replace(correct, planted)) for source in sources)
