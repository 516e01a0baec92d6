"""One reader a container. `npudriver.reading` tells them apart."""
