"""Makes a queue on the loader's only platform, so that the layer reports what that platform is."""

import sys
from ctypes import CDLL, byref, c_uint, c_uint64, c_void_p


def open_queue(device_type: int) -> tuple[CDLL, c_void_p, c_void_p]:
    """Gives the loader, a context and a queue."""
    cl = CDLL("libOpenCL.so.1")
    platform, device, count = c_void_p(), c_void_p(), c_uint()
    cl.clGetPlatformIDs(1, byref(platform), byref(count))
    if count.value != 1:
        sys.exit(f"the loader finds {count.value} platforms in place of one")
    if cl.clGetDeviceIDs(platform, c_uint64(device_type), 1, byref(device), None):
        sys.exit("the platform has no device of this type")
    cl.clCreateContext.restype = cl.clCreateCommandQueue.restype = c_void_p
    context = c_void_p(cl.clCreateContext(None, 1, byref(device), None, None, None))
    return cl, context, c_void_p(cl.clCreateCommandQueue(context, device, c_uint64(0), None))


if __name__ == "__main__":
    open_queue(0xFFFFFFFF)
