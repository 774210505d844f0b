"""A scikit-learn random forest as pointer-linked objects. A kernel walks the same pointers to predict."""

import numpy as np
from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split

import cuferry as cf


@cf.struct
class Node:
    feature: cf.i32 = 0
    threshold: cf.f64 = 0.0
    left: cf.Ptr["Node"] = None
    right: cf.Ptr["Node"] = None
    votes: cf.Vec[cf.f64] = ()  # In a leaf, the probability of each digit.


SOURCE = """
__global__ void predict(cuferry::span<const Node> trees, cuferry::matrix<const float> images, int* digits) {
    size_t i = blockIdx.x * size_t(blockDim.x) + threadIdx.x;
    if (i >= images.rows()) return;

    double votes[10] = {};
    for (const Node& root : trees) {
        const Node* node = &root;
        while (node->left) node = images(i, node->feature) <= node->threshold ? node->left : node->right;
        for (int digit = 0; digit < 10; ++digit) votes[digit] += node->votes[digit];
    }
    int best = 0;
    for (int digit = 1; digit < 10; ++digit)
        if (votes[digit] > votes[best]) best = digit;
    digits[i] = best;
}"""
module = cf.Module(SOURCE, types=[Node])


def linked(tree, index=0):
    left, right = tree.children_left[index], tree.children_right[index]
    if left < 0:
        return Node(votes=tree.value[index, 0])
    return Node(tree.feature[index], tree.threshold[index], linked(tree, left), linked(tree, right))


def main():
    train_images, images, train_labels, labels = train_test_split(
        *load_digits(return_X_y=True), random_state=0
    )
    forest = RandomForestClassifier(n_estimators=100, random_state=0).fit(train_images, train_labels)

    trees = cf.to_device([linked(estimator.tree_) for estimator in forest.estimators_])
    digits = cf.empty(cf.i32, len(images))
    module.predict(trees, cf.to_device(images, cf.Matrix[cf.f32]), digits, threads=len(images))
    predicted = digits.to_host()

    np.testing.assert_array_equal(predicted, forest.predict(images))
    nodes = sum(estimator.tree_.node_count for estimator in forest.estimators_)
    print(f"Sent {len(trees)} trees of {nodes:,} linked nodes in one call, on the {cf.backend()} back end.")
    print(
        f"All {len(images)} predictions equal scikit-learn's; {np.mean(predicted == labels):.1%} are right."
    )


if __name__ == "__main__":
    main()
