// The high-level API.
#pragma once
