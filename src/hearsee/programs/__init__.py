"""Running, describing and checking ExecuTorch programs and bundles."""
