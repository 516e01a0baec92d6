"""Random graphs through seven releases of Vela, against TFLite Micro. See docs/explanation/exactness.md."""
