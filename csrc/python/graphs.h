/* Walking a lazy value's graph. */
#ifndef GR_GRAPHS_H
#define GR_GRAPHS_H

#include "python/binding.h"

extern PyMethodDef gr_graph_methods[];

#endif
