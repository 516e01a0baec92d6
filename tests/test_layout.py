"""What the contracts in pyproject.toml cannot say about imports."""

from graphlib import TopologicalSorter

import grimp

import npusim


def test_no_file_imports_itself_by_way_of_others():
    """The contracts compare siblings, so they miss a circle through a folder's __init__.py."""
    graph = grimp.build_graph("npusim", "npudriver", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert "npusim.simulator" in imports["npusim"]
    assert set(TopologicalSorter(imports).static_order()) == graph.modules  # a circle raises, and names its files


def test_no_folder_or_file_takes_the_name_of_an_export():
    """Importing it would put the module in the place of the function."""
    children = grimp.build_graph("npusim", cache_dir=None).find_children("npusim")
    assert not children & {f"npusim.{name}" for name in npusim.__all__}
