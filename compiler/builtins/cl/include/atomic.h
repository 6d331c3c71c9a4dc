// LLVM wants constant orders and scopes. Each is raised to one of a few, which
// keeps the library small; the choice folds away once a call is inlined.
#pragma once
#include "common.h"

#define RELAXED __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE

HELPER bool is_within_group(memory_scope scope) {
    return scope != memory_scope_device && scope != memory_scope_all_svm_devices;
}

#define WITH_SCOPE(operation, order, scope) \
    (is_within_group(scope)         ? operation(order, __MEMORY_SCOPE_WRKGRP) \
     : scope == memory_scope_device ? operation(order, __MEMORY_SCOPE_DEVICE) \
                                    : operation(order, __MEMORY_SCOPE_SYSTEM))

#define WITH_ORDER(operation, order, scope) \
    (order == memory_order_relaxed ? WITH_SCOPE(operation, __ATOMIC_RELAXED, scope) \
                                   : WITH_SCOPE(operation, __ATOMIC_SEQ_CST, scope))
