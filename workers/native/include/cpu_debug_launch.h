// Programs include this for the CPU mode of the vendor's tools. Launches here need nothing from it.
#pragma once
