"""From IR to machine code in this process, through llvmlite. Importing this module loads LLVM."""

import ctypes
from collections.abc import Callable
from functools import cache

import llvmlite
import llvmlite.binding as llvm

llvm.initialize_native_target()
llvm.initialize_native_asmprinter()


@cache
def _processor() -> tuple[str, str]:
    """Return the name of this machine's processor, and its features, as in "+avx,-sha"."""
    return llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()


def target() -> str:
    """Return all that machine code depends on besides its IR: the compiler, the system and the processor."""
    return " ".join([llvmlite.__version__, str(llvm.llvm_version_info), llvm.get_process_triple(), *_processor()])


def vector_width() -> int:
    """Return how many doubles the processor's vector registers hold."""
    features = _processor()[1].split(",")
    if "+avx512f" in features:
        return 8
    return 4 if "+avx" in features else 2


def _machine() -> llvm.TargetMachine:
    """Return the code generator. Its optimisations would take up to ten times as long, and gain a third at most."""
    name, features = _processor()
    system = llvm.Target.from_triple(llvm.get_process_triple())
    return system.create_target_machine(cpu=name, features=features, opt=0, jit=True)


def object_code(ir: str) -> bytes:
    """Compile a module of IR to the content of an object file."""
    module = llvm.parse_assembly(ir, llvm.create_context())
    module.triple = llvm.get_process_triple()
    return _machine().emit_object(module)


class Library:
    """An object file that is linked into this process. Its functions can be called for as long as it exists."""

    def __init__(self, code: bytes) -> None:
        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _machine())
        self._engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        self._engine.finalize_object()

    def function(self, name: str, pointers: int) -> Callable[..., int]:
        """Return the function `i64 name(i64, ptr, …)` that takes so many pointers. Calling it releases the GIL."""
        prototype = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64, *[ctypes.c_void_p] * pointers)
        return prototype(self._engine.get_function_address(name))
