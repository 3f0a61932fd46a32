#error "the emulator has its own log/log.h, which must be found first"
