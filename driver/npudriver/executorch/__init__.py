"""What ExecuTorch's programs have and TFLite's lack: calls with arguments, jumps, and a planned memory of their own."""
