# Bazel 7's native rules stand in for these repositories, so that a build downloads nothing.
[
    local_repository(
        name = name,
        path = "bazel/" + name,
    )
    for name in [
        "bazel_skylib",
        "rules_cc",
        "rules_python",
    ]
]
