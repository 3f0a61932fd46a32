// The host's size queries for quantisation.
#pragma once
