import keras
import numpy as np
import tensorflow as tf

from vae_zoo.core.training.soap import Soap


def as_keras_does(optimizer, gradient, weight):
    optimizer.apply_gradients([(gradient, weight)])


def and_refresh(optimizer, gradient, weight):
    optimizer.apply([gradient], [weight])
    optimizer.refresh([gradient])


def as_our_step_does(optimizer, gradient, weight):
    optimizer.update_step(gradient, weight, optimizer.learning_rate)
    optimizer.iterations.assign_add(1)
    optimizer.refresh([gradient])


def minimise(optimizer, gradient, shape, num_steps, learning_rate, update=as_keras_does):
    weight = keras.Variable(np.zeros(shape, np.float32), name="weight")
    optimizer.build([weight])

    @tf.function(autograph=False)
    def step(rate):
        optimizer.learning_rate = rate
        update(optimizer, gradient(weight.value), weight)

    for index in range(num_steps):
        step(tf.constant(learning_rate(index)))
    return weight.numpy()


def test_until_its_first_rotation_it_is_adam():
    target = np.arange(6, dtype=np.float32).reshape(2, 3) + 1
    weight, mean, square = np.zeros((3, 2, 3))
    for count in range(1, 21):
        mean = 0.9 * mean + 0.1 * (weight - target)
        square = 0.99 * square + 0.01 * (weight - target) ** 2
        weight = weight - 0.1 * mean / (1 - 0.9**count) / np.sqrt(square / (1 - 0.99**count))
    found = minimise(Soap(), lambda w: w - target, (2, 3), 20, lambda _: 0.1)
    np.testing.assert_allclose(found, weight, atol=1e-4)


def test_it_finds_the_axes_of_an_ill_conditioned_problem_and_solves_it():
    rng, optimizer = np.random.default_rng(0), Soap()
    axes = np.linalg.qr(rng.normal(size=(8, 8)))[0]
    curvature = np.float32(axes * np.logspace(0, -4, 8) @ axes.T)
    target = np.float32(rng.normal(size=(8, 300)))
    found = minimise(
        optimizer,
        lambda w: curvature @ (w - target),
        target.shape,
        2500,
        lambda index: 0.02 * (1 - index / 2500),
    )
    assert np.abs(found - target).mean() < 1e-3
    (basis,) = (variable for variable in optimizer.variables if "basis" in variable.name)
    assert np.abs(basis.numpy().T @ axes).max(1).min() > 0.9


def test_each_way_of_calling_it_refreshes_once():
    rng, states = np.random.default_rng(0), []
    mixing, target = np.float32(rng.normal(size=(2, 3, 3)))
    for update in (as_our_step_does, as_keras_does, and_refresh):
        optimizer = Soap()
        minimise(optimizer, lambda w: mixing @ w - target, (3, 3), 45, lambda _: 0.01, update)
        states.append([variable.numpy() for variable in optimizer.variables])
    for state in states[1:]:
        tf.nest.map_structure(np.testing.assert_allclose, state, states[0])


def test_it_trains_a_keras_model():
    inputs = np.random.default_rng(0).normal(size=(64, 3)).astype(np.float32)
    model = keras.Sequential([keras.layers.Dense(2, kernel_initializer="zeros")])
    model.compile(Soap(learning_rate=0.03), "mse", jit_compile=False)
    model.fit(inputs, inputs[:, :2], batch_size=1, epochs=3, shuffle=False, verbose=0)
    np.testing.assert_allclose(model.get_weights()[0], np.eye(3, 2), atol=0.05)
    bases = [v.numpy() for v in model.optimizer.variables if "basis" in v.name]
    assert all(np.abs(basis - np.eye(len(basis))).max() > 0.1 for basis in bases)
