"""Bazel's own tools declare these targets, and nothing here builds them."""

def bzl_library(name, **_kwargs):
    native.filegroup(name = name)
