"""ExecuTorch's own tests of its Ethos-U backend, with `npusim stand-in --direct` in the place of Arm's FVPs."""
