"""PCA to two components, then naive Bayes, with and without standardizing."""

import matplotlib.pyplot as plt
from figures import save
from sklearn.datasets import load_wine
from sklearn.decomposition import PCA
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import GaussianNB

import fastnorm

X, y = load_wine(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.30, random_state=12345)
scaler = fastnorm.fit(X_train)
versions = {
    "unscaled": (X_train, X_test),
    "standardized": (scaler.transform(X_train), scaler.transform(X_test)),
}

accuracy = {}
figure, panels = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
for panel, (name, (train, test)) in zip(panels, versions.items(), strict=True):
    pca = PCA(n_components=2).fit(train)
    projected = pca.transform(train)
    model = GaussianNB().fit(projected, y_train)
    accuracy[name] = model.score(projected, y_train), model.score(pca.transform(test), y_test)
    title = f"{name}: {accuracy[name][0]:.2%} on train, {accuracy[name][1]:.2%} on test"
    print(title)
    for cultivar in range(3):
        panel.scatter(*projected[y_train == cultivar].T, s=16, label=f"class {cultivar + 1}")
    panel.set(title=title, xlabel="first component", ylabel="second component")
panels[0].legend()
save(figure, "wine-pca")
