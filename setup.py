"""Builds what is not committed: the compiled schemas."""

from pathlib import Path

from setuptools import setup

setup()
