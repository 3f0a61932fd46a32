#include "core_modes.h"

#include <algorithm>

#include "../../engine/launch.h"
#include "spmd/elements/control.h"

namespace spmd::check {
namespace {

constexpr ModeSet WITHOUT_DEFAULT =
    mode_set(CoreMode::Mask, CoreMode::DeqScale, CoreMode::CompareMask, CoreMode::SqueezedBytes);

constexpr uint64_t ALL_LANES[] = {UINT64_MAX, UINT64_MAX};

bool has_same_lanes(const uint64_t* mask, const uint64_t* other, uint32_t lanes)
{
    const uint64_t low_lanes = lanes < 64 ? (uint64_t(1) << lanes) - 1 : UINT64_MAX;
    return ((mask[0] ^ other[0]) & low_lanes) == 0 && (lanes <= 64 || mask[1] == other[1]);
}

bool has_loops(const CopyLoops& loops) { return loops.sizes[0] != 1 || loops.sizes[1] != 1; }

// Whether the running core has other than the mode's default.
bool is_changed(CoreMode mode)
{
    const Modes& modes = running.core->modes;
    switch (mode) {
        case CoreMode::Atomic: return modes.atomic_op != AtomicOp::None;
        case CoreMode::Counter: return modes.vector.mask_counts;
        case CoreMode::LoadLoops: return has_loops(modes.copy.loads);
        case CoreMode::StoreLoops: return has_loops(modes.copy.stores);
        case CoreMode::PadValue: return modes.copy.has_padding;
        default: return (modes.control & control::bit_of(mode)) != 0;
    }
}

template <typename Work>
void for_each_mode(ModeSet modes, const Work& work)
{
    for (; modes != 0; modes &= modes - 1) work(CoreMode(__builtin_ctz(modes)));
}

}  // namespace

void ModeChecker::start()
{
    set_here = used_unset = own_mask_at = 0;
    given = {};
    counting = {};
    looped_copies[0] = looped_copies[1] = {};
}

void ModeChecker::end()
{
    ModeSet restored = 0;
    for_each_mode(set_here & ~WITHOUT_DEFAULT, [&](CoreMode mode) {
        if (is_changed(mode)) {
            reporter.report_at_each({setter_of(mode)}, {"mode-left", {int(mode)}}, uint32_t(mode));
        } else {
            restored |= mode_set(mode);
        }
    });
    if (restored != 0) reporter.report_at_each({0}, {"modes-restored", {restored}}, restored);
    for (CoreMode loops : {CoreMode::LoadLoops, CoreMode::StoreLoops}) {
        const LoopedCopies& copies = copies_in(loops);
        if (copies.stray != 0) reporter.report_at_each({copies.stray, copies.set_before_stray}, {"copy-in-old-loops"});
    }
}

void ModeChecker::set(const void* frame, ModeSet modes)
{
    set_here |= modes;
    for_each_mode(modes & ~WITHOUT_DEFAULT, [&](CoreMode mode) {
        const bool is_on = is_changed(mode);
        if (is_on) setter_of(mode) = block.site_at(frame).index;
        if (mode == CoreMode::Counter) counting = {};
        if (mode != CoreMode::LoadLoops && mode != CoreMode::StoreLoops) return;
        copies_in(mode).first = 0;
        if (!is_on) copies_in(mode) = {};
    });
    if ((modes & mode_set(CoreMode::Mask)) != 0) given = {};
}

void ModeChecker::use(const void* frame, ModeSet modes)
{
    const ModeSet unset = modes & ~set_here & ~used_unset;
    used_unset |= unset;
    for_each_mode(unset, [&](CoreMode mode) {
        const char* kind = (WITHOUT_DEFAULT & mode_set(mode)) != 0 ? "mode-never-set" : "mode-inherited";
        reporter.report_at_each({block.site_at(frame).index}, {kind, {int(mode)}}, uint32_t(mode));
    });
}

void ModeChecker::mask_given(const void* frame, MaskMeaning meaning)
{
    const uint64_t* mask = running.core->modes.vector.mask;
    set_here |= mode_set(CoreMode::Mask);
    if (meaning != MaskMeaning::Count) counting.ended_at = 0;
    const bool is_reset = meaning == MaskMeaning::Bits && has_same_lanes(mask, ALL_LANES, 128);
    given.site = is_reset ? 0 : block.site_at(frame).index;
    given.overwritten_at = 0;
    given.meaning = meaning;
    std::copy_n(mask, 2, given.bits);
    given.users.clear();
}

void ModeChecker::overwrite_mask(const void* frame)
{
    set_here |= mode_set(CoreMode::Mask);
    if (given.site != 0) given.overwritten_at = block.site_at(frame).index;
}

void ModeChecker::call_with_count(const void* frame)
{
    if (has_set(CoreMode::Counter) && is_changed(CoreMode::Counter)) counting.ended_at = block.site_at(frame).index;
    set_here |= mode_set(CoreMode::Counter);
    overwrite_mask(frame);
}

void ModeChecker::call_with_repeats(const void* frame, bool has_own_mask, uint32_t lanes, int64_t repeats)
{
    if (has_own_mask) {
        overwrite_mask(frame);
        own_mask_at = block.site_at(frame).index;
        counting.ended_at = 0;
    }
    if (!has_set(CoreMode::Mask)) return use(frame, mode_set(CoreMode::Mask));
    use(frame, mode_set(CoreMode::Counter));
    if (has_set(CoreMode::Counter) && is_changed(CoreMode::Counter)) {
        check_counted(frame, has_own_mask, lanes, repeats);
    } else if (!has_own_mask) {
        check_shared_mask(frame, lanes, repeats);
    }
}

// The manual lets any call run in counter mode, so one is reported only if it was plainly written for normal mode.
void ModeChecker::check_counted(const void* frame, bool has_own_mask, uint32_t lanes, int64_t repeats)
{
    const uint64_t count = running.core->modes.vector.mask[0];
    const bool was_given_lanes =
        given.site != 0 && given.overwritten_at == 0 && given.meaning == MaskMeaning::FirstLanes;
    const bool holds_bits = was_given_lanes || count > INT32_MAX;
    const bool means_repeats = counting.ignores_repeats || (has_own_mask && count <= lanes);
    const bool loses_repeats = repeats > 1 && means_repeats && (count + lanes - 1) / lanes != uint64_t(repeats);
    counting.ignores_repeats |= repeats <= 1;
    if (!holds_bits && !loses_repeats) return;
    reporter.report_at_each({block.site_at(frame).index, setter_of(CoreMode::Counter)},
                            {"mask-taken-for-count", {int64_t(count), repeats}});
}

// Calls may also share the mask of an earlier call on purpose. So an overwritten mask is reported only if no call has
// used the given one, or if this same call did. Of other shared masks, the host judges by their call stacks.
void ModeChecker::check_shared_mask(const void* frame, uint32_t lanes, int64_t repeats)
{
    if (given.site == 0 && own_mask_at == 0) return;
    const uint32_t site = block.site_at(frame).index;
    const uint64_t* mask = running.core->modes.vector.mask;
    const bool is_partial = !has_same_lanes(mask, ALL_LANES, lanes);
    const bool was_user = std::find(given.users.begin(), given.users.end(), site) != given.users.end();
    if (given.site != 0 && counting.ended_at != 0 && repeats <= 1) {
        reporter.report_at_each({site, counting.ended_at, setter_of(CoreMode::Counter)}, {"counter-mode-ended"});
    } else if (given.site != 0 && given.overwritten_at == 0) {
        if (was_user) return;
        given.users.push_back(site);
        if (given.meaning == MaskMeaning::Count) {
            reporter.report_at_each({site, given.site}, {"count-taken-for-mask", {int64_t(given.bits[0])}});
        } else if (is_partial && given.users.size() > 1) {
            reporter.report_at_each({site, given.site, given.users[0]}, {"mask-shared"});
        }
    } else if (given.site != 0 && (was_user || given.users.empty())) {
        if (!has_same_lanes(mask, given.bits, lanes))
            reporter.report_at_each({site, given.overwritten_at, given.site}, {"mask-overwritten"});
    } else if (is_partial && own_mask_at != 0) {
        reporter.report_at_each({site, own_mask_at, own_mask_at}, {"mask-shared"});
    }
}

void ModeChecker::copy_in_loops(const void* frame, CoreMode loops)
{
    if (!has_set(loops)) return use(frame, mode_set(loops));
    if (!is_changed(loops)) return;
    LoopedCopies& copies = copies_in(loops);
    const uint32_t site = block.site_at(frame).index;
    if (copies.first == 0) copies.first = site;
    if (site == copies.first || copies.stray != 0) return;
    copies.stray = site;
    copies.set_before_stray = setter_of(loops);
}

namespace {

ModeChecker& running_mode_checker() { return running.core->checker->modes; }

}  // namespace
}  // namespace spmd::check

using spmd::check::running_mode_checker;

void spmd_check_modes_set(spmd::ModeSet modes) noexcept
{
    running_mode_checker().set(__builtin_frame_address(0), modes);
}

void spmd_check_modes_used(spmd::ModeSet modes) noexcept
{
    running_mode_checker().use(__builtin_frame_address(0), modes);
}

void spmd_check_mask_given(spmd::MaskMeaning meaning) noexcept
{
    running_mode_checker().mask_given(__builtin_frame_address(0), meaning);
}

void spmd_check_call_with_count() noexcept { running_mode_checker().call_with_count(__builtin_frame_address(0)); }

void spmd_check_call_with_repeats(bool has_own_mask, uint32_t lanes, int64_t repeats) noexcept
{
    running_mode_checker().call_with_repeats(__builtin_frame_address(0), has_own_mask, lanes, repeats);
}

void spmd_check_copy_loops(spmd::CoreMode loops) noexcept
{
    running_mode_checker().copy_in_loops(__builtin_frame_address(0), loops);
}
