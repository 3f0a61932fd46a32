// The normalisations.
#pragma once
