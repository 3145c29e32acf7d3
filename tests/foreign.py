"""Device arrays as other libraries present them: through one protocol, and nothing else."""


class InterfaceArray:
    def __init__(self, array):
        self._owner = array
        self.__cuda_array_interface__ = array.__cuda_array_interface__


class PackedArray:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__
