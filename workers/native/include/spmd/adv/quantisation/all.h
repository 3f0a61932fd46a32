// Quantisation.
#pragma once
