"""Stock QEMU in a process of its own, and the three protocols that steer it. Nothing here knows of NPUs."""
