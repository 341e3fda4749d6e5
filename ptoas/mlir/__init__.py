"""MLIR's Python builder API, as a layer over xDSL. Each object holds the xDSL one in `.xdsl`."""
