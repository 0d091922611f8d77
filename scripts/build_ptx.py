"""Prints the PTX of a kernel file. Usage: build_ptx.py LIBNVRTC SOURCE"""

import ctypes
import re
import sys
from pathlib import Path


def main() -> None:
    nvrtc, program, size = ctypes.CDLL(sys.argv[1]), ctypes.c_void_p(), ctypes.c_size_t()

    def fetch(what: str) -> str:
        getattr(nvrtc, f"nvrtcGet{what}Size")(program, ctypes.byref(size))
        text = ctypes.create_string_buffer(size.value)
        getattr(nvrtc, f"nvrtcGet{what}")(program, text)
        return text.value.decode()

    nvrtc.nvrtcCreateProgram(ctypes.byref(program), Path(sys.argv[2]).read_bytes(), b"kernels.cu", 0, None, None)
    options = [b"--gpu-architecture=compute_50"]
    if nvrtc.nvrtcCompileProgram(program, len(options), (ctypes.c_char_p * len(options))(*options)):
        raise SystemExit(fetch("ProgramLog"))
    # A driver refuses a newer version than its own. A test has ptxas confirm that this one is enough.
    body = fetch("PTX").split(".target", 1)[1]
    print("// Made from kernels.cl by scripts/build-ptx. Do not edit.\n.version 6.0")
    print(".target" + re.sub(r"\n{2,}", "\n", body).rstrip())


if __name__ == "__main__":
    main()
