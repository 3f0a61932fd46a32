// The C API's registers.
#pragma once
