#pragma once
#include "spmd/dump.h"
