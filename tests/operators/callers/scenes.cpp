// Calls of the operators in projects/Assorted and projects/Blend. The first argument chooses the scene.
#include <string>

#include "aclnn_blend.h"
#include "aclnn_pick.h"
#include "aclnn_scale_each.h"
#include "aclnnop/aclnn_take_positive.h"
#include "tensors.h"

static aclnnStatus prepare_blend(aclTensor* x, aclTensor* y)
{
    return aclnnBlendGetWorkspaceSize(x, scalar(1), no_terms(), false, "", array(0), y, &size, &executor);  // PREPARES
}

static void arguments()
{
    Ints x({1, 2, 3, 4, 5}), y({0, 0});
    const aclScalar* terms[] = {scalar(10000), scalar(20000)};
    aclnnBlendGetWorkspaceSize(x.view({2}, 3), scalar(-1.0, ACL_DOUBLE), aclCreateScalarList(terms, 2), true, nullptr,
                               nullptr, y.tensor, &size, &executor);
    aclnnBlend(workspace(), size, executor, nullptr);
    aclDestroyAclOpExecutor(executor);
    y.print("defaults");
    aclnnBlendV1GetWorkspaceSize(x.view({2}), scalar(1), no_terms(), false, "ab", array(7), 9.0, y.tensor, &size,
                                 &executor);
    aclnnBlendV1(workspace(), size, executor, nullptr);
    y.print("version");
    prepare_blend(x.view({0}), y.view({0}));
    std::printf("empty: %d\n", aclnnBlend(nullptr, size, executor, nullptr));

    aclnnPickGetWorkspaceSize(x.tensor, nullptr, array(1), 2, 0, y.tensor, &size, &executor);
    aclnnPick(workspace(), size, executor, nullptr);
    y.print("picked");

    Ints matrix({1, 2}, {1, 2}), doubled({0, 0}, {1, 2});
    const aclTensor *sources[] = {y.tensor, matrix.tensor}, *targets[] = {x.view({2}), doubled.tensor};
    aclnnScaleEachGetWorkspaceSize(aclCreateTensorList(sources, 2), 1, aclCreateTensorList(targets, 2), &size,
                                   &executor);
    aclnnScaleEach(workspace(), size, executor, nullptr);
    doubled.print("listed");

    Ints mixed({-1, 7, 8}), found({0, 0, 0}), total({0});
    aclnnTakePositiveGetWorkspaceSize(mixed.tensor, 1, found.tensor, total.tensor, &size, &executor);
    aclnnTakePositive(workspace(), size, executor, nullptr);
    int64_t* shape;
    uint64_t rank;
    aclGetViewShape(found.tensor, &shape, &rank);
    std::printf("shape: %lu %ld\n", rank, shape[0]);
    mixed.print("in place");
}

static void repeats()
{
    Ints x({1}), other({5}), y({0});
    aclrtStream stream;
    aclrtCreateStream(&stream);
    prepare_blend(x.tensor, y.tensor);
    aclSetAclOpExecutorRepeatable(executor);
    aclnnBlend(nullptr, size, executor, stream);
    y.print("first");
    aclSetInputTensorAddr(executor, 0, x.tensor, other.data);
    aclnnBlend(nullptr, size, executor, stream);
    y.print("moved");
    aclDestroyAclOpExecutor(executor);

    aclmdlRI graph;
    aclmdlRICaptureBegin(stream, ACL_MODEL_RI_CAPTURE_MODE_GLOBAL);
    aclnnBlendGetWorkspaceSize(y.tensor, scalar(2), no_terms(), false, "", array(0), y.tensor, &size, &executor);
    aclnnBlend(nullptr, size, executor, stream);
    aclmdlRICaptureEnd(stream, &graph);
    for (int i = 0; i < 2; ++i) aclmdlRIExecuteAsync(graph, stream);
    y.print("replayed");
    aclmdlRIDestroy(graph);
}

static void by_name()
{
    Ints x({1, 2, 3, 4, 5}), start({2, 0}), y({0, 0});
    const int64_t lengths[] = {5, 1, 2};
    aclTensorDesc* described[] = {aclCreateTensorDesc(ACL_INT32, 1, lengths, ACL_FORMAT_ND),
                                  aclCreateTensorDesc(ACL_DT_UNDEFINED, 0, nullptr, ACL_FORMAT_UNDEFINED),
                                  aclCreateTensorDesc(ACL_INT64, 1, lengths + 1, ACL_FORMAT_ND),
                                  aclCreateTensorDesc(ACL_INT32, 1, lengths + 2, ACL_FORMAT_ND)};
    aclDataBuffer* buffers[] = {aclCreateDataBuffer(x.data, aclGetTensorDescSize(described[0])),
                                aclCreateDataBuffer(nullptr, 0), aclCreateDataBuffer(start.data, 8),
                                aclCreateDataBuffer(y.data, 8)};
    aclopAttr* attributes = aclopCreateAttr();
    aclopSetAttrInt(attributes, "step", 2);
    aclopExecuteV2("Pick", 3, described, buffers, 1, described + 3, buffers + 3, attributes, nullptr);
    y.print("by name");
}

static void races()
{
    Ints x({1}), y({0});
    for (int i = 0; i < 2; ++i) {
        aclrtStream stream;
        aclrtCreateStream(&stream);
        aclnnBlendGetWorkspaceSize(x.tensor, scalar(i), no_terms(), false, "", array(0), y.tensor, &size, &executor);
        aclnnBlend(nullptr, size, executor, stream);  // RACES
    }
    y.print("raced");
}

static void show(aclnnStatus status) { std::printf("%d\n", status); }

static void mistakes()
{
    Ints x({1, 2, 3, 4, 5}), y({0, 0});
    const int64_t every_other = 2;
    show(prepare_blend(x.view({2}, 0, &every_other), y.tensor));  // STRIDED
    show(prepare_blend(nullptr, y.tensor));                       // NULL
    aclTensor* gone = x.view({2});
    aclDestroyTensor(gone);               // DESTROYS
    show(prepare_blend(gone, y.tensor));  // DESTROYED
    aclTensor* floats = aclCreateTensor(&every_other, 1, ACL_FLOAT, nullptr, 0, ACL_FORMAT_ND, nullptr, 0, x.data);
    show(prepare_blend(floats, y.tensor));  // TYPE

    prepare_blend(x.view({1000}), y.tensor);
    show(aclnnBlend(nullptr, size, executor, nullptr));  // LARGE
    prepare_blend(x.view({2}), y.tensor);
    show(aclSetInputTensorAddr(executor, 1, x.tensor, x.data));  // INDEX
    show(aclnnPick(nullptr, size, executor, nullptr));           // OTHER
    aclnnBlend(nullptr, size, executor, nullptr);                // USES
    show(aclnnBlend(nullptr, size, executor, nullptr));          // USED

    show(aclnnPickGetWorkspaceSize(x.tensor, nullptr, array(-1), 2, 0, y.tensor, &size, &executor));      // REFUSED
    show(aclnnPickTensorGetWorkspaceSize(x.tensor, nullptr, nullptr, 2, 0, y.tensor, &size, &executor));  // ABSENT
    show(aclnnPickGetWorkspaceSize(x.tensor, nullptr, array(1), 3, 0, y.tensor, &size, &executor));       // NO_KERNEL
    aclnnPickGetWorkspaceSize(x.tensor, nullptr, array(1), 2, 0, y.tensor, &size, &executor);
    show(aclnnPick(workspace(), size - 1, executor, nullptr));  // SMALL
    const int64_t one = 1;
    aclTensor* start = aclCreateTensor(&one, 1, ACL_INT64, nullptr, 0, ACL_FORMAT_ND, nullptr, 0, x.data);
    show(aclnnPickTensorGetWorkspaceSize(x.tensor, nullptr, start, 2, 0, y.tensor, &size, &executor));  // CRASHES
    show(aclopExecuteV2("Nothing", 0, nullptr, nullptr, 0, nullptr, nullptr, nullptr, nullptr));        // UNKNOWN
    aclrtSynchronizeDevice();
}

int main(int, char** words)
{
    aclnnInit(nullptr);
    aclrtSetDevice(0);
    const std::string scene = words[1];
    if (scene == "arguments") arguments();
    if (scene == "repeats") repeats();
    if (scene == "by_name") by_name();
    if (scene == "races") races();
    if (scene == "mistakes") mistakes();
    return aclnnFinalize();
}
