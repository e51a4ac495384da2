/* Every state. A GPU kernel includes only its own, which compiles faster. */
#ifndef GR_ALL_STATES_H
#define GR_ALL_STATES_H

#include "states/comoments.h"
#include "states/counted.h"
#include "states/dot.h"
#include "states/exact.h"
#include "states/exact_expsum.h"
#include "states/expanded.h"
#include "states/expsum.h"
#include "states/extremum.h"
#include "states/fixed.h"
#include "states/fixed_dot.h"
#include "states/fixed_expsum.h"
#include "states/fixed_moments.h"
#include "states/moduli.h"
#include "states/moments.h"
#include "states/narrow_exact.h"
#include "states/narrow_expsum.h"
#include "states/narrow_limbs.h"
#include "states/powers.h"
#include "states/product.h"
#include "states/range.h"
#include "states/sighting.h"
#include "states/sum.h"
#include "states/weighted_expsum.h"
#include "states/wrap.h"

#endif
