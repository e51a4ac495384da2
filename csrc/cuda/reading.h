/* How a kernel reads a box and adds its elements: in which order, how wide and how far ahead. */
#ifndef GR_READING_H
#define GR_READING_H

#include "cuda/tuning.h"
#include "cuda/variant.h"

/* Completes a variant that has its kind, program and operands, and fits the tuning to that. It may
 * reorder the launch's reduced axes. */
void gr_choose_reading(const gr_plan *plan, gr_launch *launch, gr_variant *variant,
                       gr_tuning *tuning);

/* Gives up ragged packets, for a kernel that reads no edges. */
void gr_read_evenly(gr_variant *variant);

/* For a variant with no packets. Takes the longest that its rows' length and alignment allow. */
void gr_take_short_packets(gr_variant *variant, const gr_launch *launch);

/* The operands that packets of one element suit. Those tell the compiler their stride. */
int gr_contiguous_operands(const gr_variant *variant, const gr_launch *launch);

#endif
