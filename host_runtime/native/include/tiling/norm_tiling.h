// The host's tiling functions and size queries for the normalisations.
#pragma once
