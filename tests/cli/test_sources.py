"""Sources as projects ship them: with Python bindings, PyTorch's headers, or several files."""

import subprocess
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from program import BUILD, run

pytestmark = pytest.mark.usefixtures("in_empty_folder")

EXTENSION = BUILD / "tests" / "extension.so"


def program(*options, **sources):
    for name, text in sources.items():
        Path(f"{name}.hip").write_text(text)
    files = [f"{name}.hip" for name in sources]
    run("build", *files, "--backend", "cpu", "--executable", "-o", "program", *options)
    return "./program"


def test_an_extension_passes_through_its_own_launcher():
    assert "PASS" in run("gate", "--kernels", EXTENSION, "--filter", "right/*", "--sanitize")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("codes", "The tensor holds Float8_e4m3fnuz, and not Float8_e4m3fn"),
        ("output", "scaled_mm is not implemented for Float"),
    ],
)
def test_an_extension_keeps_its_checks(name, message):
    assert message in run("gate", "--kernels", EXTENSION, "--filter", f"wrong/{name}", status=1)


def test_pytorchs_numbers_convert_as_ml_dtypes_does():
    source = r"""
    #include <c10/util/Half.h>
    #include <cstdio>
    template <class... Types>
    void convert(float value) {
      const float results[] = {Types(value)...};
      std::fwrite(results, sizeof results, 1, stdout);
    }
    int main() {
      using namespace c10;
      static_assert(std::is_same_v<decltype(Half(1) * 2), Half>);
      static_assert(std::is_same_v<decltype(Half(1) * 2.F), float>);
      for (float value; std::fread(&value, sizeof value, 1, stdin) == 1;) {
        convert<Half, BFloat16, Float8_e4m3fn, Float8_e4m3fnuz, Float8_e5m2,
                Float8_e5m2fnuz>(value);
      }
    }"""
    names = ["bfloat16", "float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz"]
    types = [np.float16, *(getattr(ml_dtypes, name) for name in names)]
    # Every tie of every type, and the floats on both sides of it.
    ties = np.arange(0, 1 << 32, 1 << 12, dtype=np.uint32)[::3]
    values = np.concatenate([ties, ties + 1, ties - 1]).view(np.float32)
    output = subprocess.check_output(program("--torch", main=source), input=values.tobytes())
    with np.errstate(all="ignore"):
        expected = np.stack([values.astype(each).astype(np.float32) for each in types], axis=1)
    np.testing.assert_array_equal(np.frombuffer(output, np.float32).reshape(-1, 6), expected)


def test_bindings_need_no_python_and_device_code_may_span_files():
    main = r"""
    #include <hip/hip_runtime.h>
    #include <pybind11/pybind11.h>
    #include <memory>
    #if __has_include(<torch/extension.h>)
    #error PyTorch is there only on request
    #endif
    namespace py = pybind11;
    using namespace py::literals;

    __device__ int twice(int value);
    extern __device__ int base;
    __global__ void show(int value) { printf("%d %.1f %s\n", base + twice(value), 0.5F, "done"); }

    enum class Mode { kFast };
    struct Runner {
      int value;
      void run() const { show<<<1, 1>>>(value); }
    };
    void run_tensor(py::object tensor) { Runner{tensor.attr("shape")[0].cast<int>()}.run(); }

    PYBIND11_MODULE(mine, m) {
      m.doc() = "A GEMM";
      m.attr("version") = 1;
      m.def("run", &run_tensor, "tensor"_a = py::none(), py::call_guard<py::gil_scoped_release>());
      py::class_<Runner>(m, "Runner").def(py::init<int>()).def("run", &Runner::run);
      py::enum_<Mode>(m, "Mode").value("fast", Mode::kFast).export_values();
    }

    int main() {
      std::make_shared<Runner>(Runner{20})->run();
      return hipDeviceSynchronize();
    }"""
    other = """
    #include <hip/hip_runtime.h>
    __device__ int base = 2;
    __device__ int twice(int value) { return 2 * value; }"""
    built = program("--", "-fgpu-rdc", main=main, other=other)
    assert subprocess.check_output(built, text=True) == "42 0.5 done\n"
    message = run("build", "main.hip", "other.hip", "--backend", "cpu", "-o", "a.so", status=2)
    assert "-fgpu-rdc" in message
