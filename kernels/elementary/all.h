/* The transcendentals of lazy formulas, as gr_NAME_f64 and gr_NAME_f32. Each is within 1 ulp and
 * has C99's special cases. They use only correctly rounded operations, so both devices agree. */
#ifndef GR_ELEMENTARY_ALL_H
#define GR_ELEMENTARY_ALL_H

#include "elementary/exp.h"
#include "elementary/log.h"
#include "elementary/logaddexp.h"
#include "elementary/pow.h"
#include "elementary/sin_cos.h"
#include "elementary/tanh.h"

#endif
