/* Choosing the device that a call runs on. */
#ifndef GR_DEVICES_H
#define GR_DEVICES_H

#include "python/binding.h"

typedef struct {
    enum { GR_AUTO, GR_CPU, GR_CUDA } kind;
    int ordinal; /* -1 for any */
} gr_device_choice;

/* Reads device=, or else use_device's choice, or else GPURED_DEVICE. */
bool gr_device_choice_of(PyObject *argument, gr_device_choice *choice);

/* Sets `gpu` to where a call runs, null for the CPU. `resident` holds its device arrays, if any. */
bool gr_choose_gpu(gr_device_choice choice, gr_gpu *resident, bool worth_the_trip, gr_gpu **gpu);

/* Whether a plan over host memory is faster on a GPU. */
bool gr_repays_transfer(const gr_plan *plan);

extern PyMethodDef gr_device_methods[];

#endif
