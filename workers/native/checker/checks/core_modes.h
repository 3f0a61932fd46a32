// Finds calls that are bent by a mode which the program did not mean for them.
//
// Method. Modes stay on a core, and which core a block gets is a matter of timing. So no verdict rests on what a block
// has inherited, only on what it has set itself.
//   - A mode that has no safe default, such as the mask, is reported when a block uses it without having set it.
//   - Of the other modes, the block notes which it uses unset, which it leaves changed, and which it restores. The host
//     matches those notes across launches (host_runtime/checks/inherited_modes.py).
//   - Within a block, a call is reported if its own arguments, or the program's last SetVectorMask, contradict the mask
//     or the mask mode that it gets. So is one that gets the partial mask of a function which has used it and returned,
//     and a copy that runs in the loops of an earlier copy, if those are never reset.
//
// Source. The manual's pages on InitSocState, masks, ResetLoopModePara and the control register.
//
// What it can miss.
//   - A mode that one call of a block leaves on for another, if the second could have meant that: a partial mask in the
//     same function, a saturation bit, or loops and atomic mode that are reset later.
//   - Saturation bits count as used by operations on tensors and by Reg::Cast, and not by other code in VFs.
#pragma once
#include "../reporter.h"
#include "spmd/abi/state_hooks.h"

namespace spmd::check {

class ModeChecker {
public:
    ModeChecker(const BlockContext& block, const Reporter& reporter) : block(block), reporter(reporter) {}

    void start();
    void end();

    void set(const void* frame, ModeSet modes);
    void use(const void* frame, ModeSet modes);

    void mask_given(const void* frame, MaskMeaning meaning);
    void call_with_count(const void* frame);
    void call_with_repeats(const void* frame, bool has_own_mask, uint32_t lanes, int64_t repeats);
    void copy_in_loops(const void* frame, CoreMode loops);

private:
    // The last mask that the program gave to SetVectorMask. In all of these, a site of 0 means that there is none.
    struct GivenMask {
        uint32_t site = 0, overwritten_at = 0;
        MaskMeaning meaning = MaskMeaning::Bits;
        uint64_t bits[2] = {};
        std::vector<uint32_t> users = {};
    };

    // Since the last SetMaskCount.
    struct Counting {
        uint32_t ended_at = 0;         // by a call with a count
        bool ignores_repeats = false;  // a call has passed at most one repeat, as the manual suggests
    };

    // Since the loops of one direction were last reset.
    struct LoopedCopies {
        uint32_t first = 0;  // since they were last set
        uint32_t stray = 0, set_before_stray = 0;
    };

    bool has_set(CoreMode mode) const { return (set_here & mode_set(mode)) != 0; }
    uint32_t& setter_of(CoreMode mode) { return setters[uint32_t(mode)]; }
    LoopedCopies& copies_in(CoreMode loops) { return looped_copies[loops == CoreMode::StoreLoops]; }
    void overwrite_mask(const void* frame);
    void check_counted(const void* frame, bool has_own_mask, uint32_t lanes, int64_t repeats);
    void check_shared_mask(const void* frame, uint32_t lanes, int64_t repeats);

    const BlockContext& block;
    const Reporter& reporter;

    ModeSet set_here = 0, used_unset = 0;
    uint32_t setters[8 * sizeof(ModeSet)] = {};
    GivenMask given;
    uint32_t own_mask_at = 0;  // the last call that had a mask among its arguments
    Counting counting;
    LoopedCopies looped_copies[2];
};

}  // namespace spmd::check
