#include "notes.h"

namespace spmd::check {

Notes::Notes(uintptr_t code_begin, uintptr_t code_end) : code_begin(code_begin), code_bytes(code_end - code_begin)
{
    create(0, {}, Access::None, 1);
}

AccessSite& Notes::create(uint64_t key, const Trace& trace, Access access, uint32_t element)
{
    if (sites.size() > LAST_SITE) spmd_fault("too-many-sites", LAST_SITE);
    sites.push_back({uint32_t(sites.size()), access, element, trace, {}});
    accesses.push_back(access);
    by_key[key] = &sites.back();
    return sites.back();
}

AccessSite& Notes::find(uint64_t key, const void* frame, uint32_t issuer, Access access, uint32_t element)
{
    if (const auto found = by_key.find(key); found != by_key.end()) return *found->second;
    Trace trace;
    for (auto link = static_cast<const uintptr_t*>(frame); is_code(link[1]); link = caller_of(link)) {
        trace.add(link[1] - 1);
    }
    for (int i = 0; i < sites[issuer].trace.count; ++i) trace.add(sites[issuer].trace.addresses[i]);
    return create(key, trace, access, element);
}

AccessSite& Notes::variant(const AccessSite& of, Access access)
{
    const uint64_t key = uint64_t(of.index) << 8 | uint8_t(access);
    const auto found = by_key.find(key);
    return found != by_key.end() ? *found->second : create(key, of.trace, access, of.element);
}

Note* Notes::add(const char* kind, uint32_t site, uint32_t other_site)
{
    const auto [entry, is_new] = notes.try_emplace({kind, site, other_site});
    entry->second.cause.kind = kind;
    return is_new ? &entry->second : nullptr;
}

void Notes::pack(Packer& out, uintptr_t library_base)
{
    out.array(4).array(sites.size());
    for (AccessSite& site : sites) {
        site.last_race = 0;
        const std::vector<Footprint::Run> runs = site.footprint.take();
        out.array(6).integer(int(site.access)).integer(site.element).integer(site.agent).array(site.trace.count);
        for (int i = 0; i < site.trace.count; ++i) out.integer(site.trace.addresses[i] - library_base);
        out.bytes({reinterpret_cast<const char*>(runs.data()), runs.size() * sizeof(Footprint::Run)});
        site.stored_in_gm.pack(out);
        site.stored_in_gm.clear();
    }
    out.array(notes.size());
    for (const auto& [key, note] : notes) {
        out.array(4).text(note.cause.kind).integers(note.cause.numbers).array(note.sides.size());
        for (const Side& side : note.sides) {
            out.array(5).integer(side.site).integer(side.block).integer(side.agent);
            out.integer(side.address).integer(side.bytes);
        }
        out.array(note.objects.size());
        for (const UbObject& object : note.objects) {
            out.array(4).integer(int(object.kind)).integer(object.start).integer(object.end).integer(object.site);
        }
    }
    notes.clear();
    out.boolean(block_orders.is_complete).array(block_orders.orders.size());
    for (const BlockOrders::Order& order : block_orders.orders) {
        out.array(order.size());
        for (const auto& site : order) out.integers(site);
    }
    block_orders = {};
}

}  // namespace spmd::check
