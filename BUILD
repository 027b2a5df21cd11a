# Bazel is optional. It builds against the Python on PATH; docs/development.md has the commands.
load("@rules_python//python:defs.bzl", "py_binary", "py_library", "py_test")

package(default_visibility = ["//visibility:public"])

py_library(
    name = "vae_zoo_lib",
    srcs = glob(["vae_zoo/**/*.py"]),
)

py_library(
    name = "ode2vae_tf_lib",
    srcs = glob(["ode2vae_tf/**/*.py"]),
    deps = [":vae_zoo_lib"],
)

filegroup(
    name = "flagfiles",
    srcs = glob(["flags/**/*.flags"]),
)

filegroup(
    name = "parity_cases",
    srcs = glob(["tests/parity/**"]),
)

[
    py_binary(
        name = binary,
        srcs = ["ode2vae_tf/%s.py" % binary],
        data = [
            ":flagfiles",
            ":parity_cases",
        ],
        deps = [":ode2vae_tf_lib"],
    )
    for binary in [
        "compare_original",
        "evaluate",
        "export",
        "forecast",
        "generate",
        "import_original",
        "reproduce",
        "train",
    ]
]

[
    py_binary(
        name = "zoo_" + binary,
        srcs = ["vae_zoo/%s.py" % binary],
        data = [":flagfiles"],
        main = "vae_zoo/%s.py" % binary,
        deps = [":vae_zoo_lib"],
    )
    for binary in [
        "compare",
        "evaluate",
        "export",
        "impute",
        "sample",
        "score",
        "train",
    ]
]

# One test for each folder, since importing TensorFlow takes as long as many a file.
[
    py_test(
        name = folder.replace("/", "_") + "_test",
        size = "large",
        timeout = "eternal",
        srcs = glob(["tests/**/*.py"]),
        args = glob([folder + "/test_*.py"]),
        data = [
            "README.md",
            "constraints.txt",
            "pyproject.toml",
            "run.sh",
            ":flagfiles",
            ":parity_cases",
        ] + glob([
            "docs/**/*.md",
            "tests/cases/**",
            "tests/stored/**",
        ]),
        main = "tests/bazel_main.py",
        deps = [":ode2vae_tf_lib"],
    )
    for folder in {path.rpartition("/")[0]: None for path in glob(["tests/**/test_*.py"])}
]
