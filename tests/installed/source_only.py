"""Setup code that makes a process import toc's .py files, even if the extension file exists."""

SOURCE_ONLY = """
import sys
import toc_stream

toc_stream.LibraryFinder.library_paths = []
"""
