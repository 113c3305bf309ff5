"""A script that prints this computer's graphics adapters as JSON. The WebGPU plug-in cannot list them itself.

It runs as a process of its own, so that a broken driver can neither crash hearsee nor write to its terminal.
"""

import json
import sys

if __name__ == "__main__":
    import wgpu
    from wgpu.backends.wgpu_native.extras import set_instance_extras

    set_instance_extras(backends=[{"win32": "DX12", "darwin": "Metal"}.get(sys.platform, "Vulkan")])
    found = [{**one.info, "float16": "shader-f16" in one.features} for one in wgpu.gpu.enumerate_adapters_sync()]
    print(f"\n{json.dumps(found)}")  # on a line of its own, whatever a driver has printed
