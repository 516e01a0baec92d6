"""One reader a container. `npudriver.loader` tells them apart."""
