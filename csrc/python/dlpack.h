/* DLPack capsules, in and out. */
#ifndef GR_DLPACK_H
#define GR_DLPACK_H

#include "python/binding.h"

extern PyMethodDef gr_dlpack_methods[];

#endif
