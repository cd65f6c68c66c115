"""What the integration tests share. The fixtures are in conftest.py."""

KIB = 1 << 10
MIB = 1 << 20
GIB = 1 << 30
