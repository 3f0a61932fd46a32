// The high-level API.
#pragma once
#include "spmd/basic/tensors.h"
#include "spmd/elements/vector_unit_rules.h"
#include "spmd/instructions/flow.h"

#include "spmd/adv/activations.h"
#include "spmd/adv/broadcast.h"
#include "spmd/adv/logic.h"
#include "spmd/adv/maths.h"
#include "spmd/adv/norms/all.h"
#include "spmd/adv/quantisation/all.h"
#include "spmd/adv/reductions.h"
#include "spmd/adv/sequences.h"
#include "spmd/adv/softmax.h"
#include "spmd/adv/softmax_flash.h"
