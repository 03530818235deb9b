"""Arms of wood, of metal tube and of upholstery. Each design yields the arm on the +X side."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from ladis_core.array_types import FloatArray
from ladis_core.assembly.suggestions.designs.arm_site import ArmSite
from ladis_core.assembly.suggestions.designs.design import Construction, Design, Member
from ladis_core.geometry.primitives import PointsLike, SolidMesh, fillet_path

_DEFAULT_PANEL_THICKNESS = 0.11
_MIN_PANEL_THICKNESS = 0.06


def create_post_arms(site: ArmSite, is_padded: bool = False) -> Iterator[Member]:
    """Yield a flat rest on one post, which repeats the turning of the legs."""
    yield from _create_flat_rest(site)
    if is_padded:
        front_y, rear_y = site.front_socket[1], site.rear_end[1]
        half_size = (1.15 * site.radius + 0.006, 0.33 * (rear_y - front_y), 0.013)
        vertices, faces = site.style.create_pad(half_size, 0.012, 2, bulge=0.3)
        vertices += (0, 0.58 * front_y + 0.42 * rear_y, site.height + _get_rest_half_thickness(site) + 0.004)
        vertices[:, 0] += site.rest_x(vertices[:, 1])
        yield Member("arm_panel", (vertices, faces))


def create_spindle_arms(site: ArmSite, is_flat: bool = False) -> Iterator[Member]:
    """Yield a flat rest over a row of spindles, or of slats if `is_flat`. They suit only a framed back."""
    if not site.landmarks.has_slots("post") or site.back_joint is None or (is_flat and site.style.is_round):
        return
    yield from _create_flat_rest(site)
    radius = max(0.62 * site.radius, 0.005)
    count = 3 if radius < 0.013 else 2 if radius < 0.022 else 1
    for fraction in np.linspace(0.14, 0.9, count + 2)[1:-1]:
        socket = site.find_socket(fraction)
        ends = np.array([socket, (site.rest_x(socket[1]), socket[1], site.height)])
        if is_flat:
            yield Member(
                "rear_arm_post",
                site.style.create_upright(ends, (0.7 * radius, max(0.021, 1.3 * radius)), is_round=False),
            )
        else:
            yield site.style.create_spindle("rear_arm_post", ends, radius)


def create_scroll_arms(site: ArmSite) -> Iterator[Member]:
    """Yield a rest that dips and then curls over a swept support."""
    socket, radius = site.find_socket(0.3), site.radius
    t = site.style.divide_interval(0, 1, 14)
    y = site.rear_end[1] + t * (site.front_socket[1] - 0.02 - site.rear_end[1])
    z = site.height - 0.016 * np.sin(np.pi * t / 0.85) ** 2 * (t < 0.85) - 0.022 * ((t - 0.8) / 0.2).clip(0) ** 2
    path = np.column_stack([site.rest_x(y), y, z])
    half_sizes = np.column_stack(
        [(1 - t) * site.rear_half_width + t * (1.35 * radius + 0.003), _get_rest_half_thickness(site) + 0 * t]
    )
    yield Member("armrest", site.style.create_board(path, half_sizes))
    top = path[abs(t - 0.82).argmin()]
    controls = [socket, socket + (0, 0, 0.09), top - (0, -0.03, 0.06), top]
    yield Member("arm_post", site.style.create_upright(site.style.evaluate_bezier(controls), 0.9 * radius))
    yield from _create_rear_post(site)


def create_bentwood_arms(site: ArmSite) -> Iterator[Member]:
    """Yield one rod that leaves the back and bends down into the seat."""
    socket, rear = site.front_socket, site.rear_end
    corners = [socket, np.append(socket[:2], site.height), rear]
    if site.back_joint is None:
        corners.append(site.find_socket(0.84))
    half_size = site.radius * np.array([1, 1 if site.style.is_round else 0.7])
    yield Member("armrest", site.style.create_rod(fillet_path(corners, 0.11), half_size, (1, 0, 0)))


def create_sloping_arms(site: ArmSite) -> Iterator[Member]:
    """Yield one rod that sweeps from the back down to the seat in a quarter ellipse."""
    if site.back_joint is None:
        return
    socket, rear = site.front_socket, site.back_joint
    controls = [socket, (*socket[:2], 0.25 * socket[2] + 0.75 * rear[2]), (socket[0], socket[1] + 0.1, rear[2]), rear]
    path = site.style.evaluate_bezier(np.array(controls), 12)
    yield Member("armrest", site.style.create_rod(path, 0.9 * site.radius, (1, 0, 0)))


def create_cross_arms(site: ArmSite) -> Iterator[Member]:
    """Yield a flat rest over two crossed braces, on a framed chair whose side is straight and has room for them."""
    if site.seat_roundness > 0.3 or site.radius > 0.03 or not site.landmarks.has_slots("post"):
        return
    yield from _create_flat_rest(site)
    sockets = site.find_socket(0.14 + 2.2 * site.radius / site.seat.depth), site.find_socket(0.8)
    for start, end, scale in ((*sockets, 0.62), (*sockets[::-1], 0.56)):
        ends = np.array([start, (site.rest_x(end[1]), end[1], site.height)])
        yield Member("rear_arm_post", site.style.create_upright(ends, site.radius * np.array([scale, 1])))


def _get_rest_half_thickness(site: ArmSite) -> float:
    return max(0.7 * site.radius, 0.009)


def _create_flat_rest(site: ArmSite) -> Iterator[Member]:
    """Yield a board that narrows into the back, and its posts."""
    socket, radius = site.front_socket, site.radius
    half_width = max(1.4 * radius, 0.023)
    t = site.style.divide_interval(0, 1, 6)
    is_free = site.back_joint is None
    front_y, rear_y = socket[1] - 1.3 * half_width, site.rear_end[1] + 1.3 * half_width * is_free
    y = front_y + t * (rear_y - front_y)
    half_widths = half_width if is_free else half_width + (site.rear_half_width - half_width) * t**2
    half_sizes = np.column_stack(np.broadcast_arrays(half_widths, _get_rest_half_thickness(site) + 0 * t))
    yield Member(
        "armrest", site.style.create_board(np.column_stack([site.rest_x(y), y, site.height + 0 * y]), half_sizes)
    )
    yield site.style.create_spindle("arm_post", [socket, (*socket[:2], site.height)], radius)
    yield from _create_rear_post(site)


def _create_rear_post(site: ArmSite) -> Iterator[Member]:
    if site.back_joint is None:
        yield site.style.create_spindle("rear_arm_post", [site.find_socket(0.84), site.rear_end], site.radius)


def create_loop_arms(
    site: ArmSite, mounts: tuple[float, float], span: tuple[float, float], bend_radius: float, is_padded: bool
) -> Iterator[Member]:
    """Yield a tube that is fixed under the seat at both ends.

    Args:
        site: The chair.
        mounts: The positions of its ends, as fractions from the seat's front to its rear.
        span: Likewise, the ends of its horizontal top.
        bend_radius: Of its upper corners.
        is_padded: Whether a pad lies on its top.
    """
    front, rear = (_compute_top_corner(site, fraction) for fraction in span)
    front_bracket, rear_bracket = (_compute_bracket(site, fraction) for fraction in mounts)
    corners = [*front_bracket, front, rear, *rear_bracket[::-1]]
    yield Member("arm_post", _create_bent_tube(site, corners, bend_radius))
    if is_padded:
        yield _create_arm_pad(site, front[1] + 0.4 * bend_radius, rear[1] - 0.4 * bend_radius)


def create_cantilever_arms(site: ArmSite, mount: float, span: tuple[float, float]) -> Iterator[Member]:
    """Yield a padded tube with one fixed end. Its top runs from `span[0]` to the free end at `span[1]`."""
    corner, end = (_compute_top_corner(site, fraction) for fraction in span)
    yield Member("arm_post", _create_bent_tube(site, [*_compute_bracket(site, mount), corner, end], 0.05))
    direction = np.sign(end[1] - corner[1])
    yield _create_arm_pad(site, *sorted([corner[1] + 0.025 * direction, end[1] + 0.015 * direction]))


def create_tee_arms(site: ArmSite) -> Iterator[Member]:
    """Yield a pad on one telescopic upright."""
    bracket, top = _compute_bracket(site, 0.56), _compute_top_corner(site, 0.56)
    top[1] = bracket[1][1]
    yield Member("arm_post", site.style.create_board(fillet_path([*bracket, top], 0.04), (0.02, 0.008), (0, 1, 0)))
    yield Member("arm_post", site.style.create_board([top - (0, 0, 0.11), top + (0, 0, 0.004)], (0.014, 0.027)))
    yield _create_arm_pad(site, top[1] - 0.14, top[1] + 0.1, half_width=0.036)


def _compute_top_corner(site: ArmSite, depth_fraction: float) -> FloatArray:
    seat = site.seat
    x = seat.half_width + site.style.tube_radius + 0.016
    return np.array([x, seat.front + depth_fraction * seat.depth, site.height - 0.01])


def _compute_bracket(site: ArmSite, depth_fraction: float) -> list[FloatArray]:
    """Return a point in the seat's underside at `depth_fraction`, and the corner outside the seat beside it."""
    x, y, _ = _compute_top_corner(site, depth_fraction)
    start, top = site.find_seat_column(site.seat.half_width - 0.08, y, 0.04)
    z = min(start[2] - 0.5 * site.style.tube_radius, top[2] - 1.05 * site.style.tube_radius)
    return [np.array([start[0], y, z]), np.array([x, y, z])]


def _create_bent_tube(site: ArmSite, corners: PointsLike, bend_radius: float) -> SolidMesh:
    create_solid = site.style.create_rod if site.construction is Construction.TUBE else site.style.create_tube
    return create_solid(fillet_path(corners, bend_radius), site.style.tube_radius, (0, 1, 0))


def _create_arm_pad(site: ArmSite, front_y: float, rear_y: float, half_width: float = 0.026) -> Member:
    x, _, z = _compute_top_corner(site, 0)
    half_size = (max(half_width, 1.8 * site.style.tube_radius), (rear_y - front_y) / 2, 0.013)
    pad = site.style.create_pad(half_size, 0.01, 2, bulge=0.3, roundness=0.15)
    return Member("arm_panel", pad).apply_translation((x, (front_y + rear_y) / 2, z + site.style.tube_radius + 0.003))


def create_upholstered_arms(
    site: ArmSite, drop: float = 0.0, flare: float = 0.0, is_rounded: bool = False, top: str = ""
) -> Iterator[Member]:
    """Yield a slab in the volume of the removed arm, or beside the seat.

    Args:
        site: The chair.
        drop: How much lower its front is than its rear, as a fraction of its height above the seat.
        flare: The outward offset of its top.
        is_rounded: Whether its edges have the largest possible radius.
        top: "roll", "pillow" or "board" to cover its top with one.
    """
    lower, upper = _measure_panel(site)
    center, half_size = (lower + upper) / 2, (upper - lower) / 2
    edge_radius = half_size[0] if is_rounded else min(0.025, 0.4 * half_size[0]) if site.style.detail_level else 0.008
    vertices, faces = site.style.create_pad(half_size, edge_radius, 0)
    x, y, z = (vertices + center).T
    rise = (z - site.seat.top).clip(0)
    x = x + flare * (rise / (upper[2] - site.seat.top)) ** 2
    z = z + drop * rise * (0.3 - ((upper[1] - y) / (2 * half_size[1])) ** 2)
    yield Member("arm_panel", (np.column_stack([x, y, z]), faces))
    half_width, half_length, _ = half_size
    top_center = np.array([*center[:2], upper[2]])
    if top == "roll":
        radius = half_width + 0.022
        ends = top_center + np.outer([-1, 1], (0, half_length + 0.006, 0)) + (0.016, 0, -0.45 * radius)
        yield Member("arm_panel", site.style.create_bolster(ends, radius))
    elif top == "pillow":
        pillow = site.style.create_pad((half_width + 0.014, 0.72 * half_length, 0.026), 0.024, 2, bulge=0.5)
        yield Member("arm_panel", pillow).apply_translation(top_center + (0, -0.3 * half_length, 0.01))
    elif top == "board":
        ends = top_center + np.outer([-1.04, 0.7], (0, half_length, 0)) + (0, 0, 0.006)
        yield Member("armrest", site.style.create_board(ends, (half_width + 0.008, 0.012)))


def _measure_panel(site: ArmSite) -> tuple[FloatArray, FloatArray]:
    """Return the (3,) minimum and maximum corners of an upholstered arm."""
    seat, removed = site.seat, site.removed_points
    origins = [(seat.half_width + 0.6, seat.center_y, z) for z in np.linspace(seat.underside, seat.top, 7)[1:-1]]
    contact_x = np.fmin.reduce([*site.cast_rays(origins, (-1, 0, 0))[:, 0], seat.half_width]) - 0.012
    count_samples = site.landmarks.count_samples
    if len(removed) and count_samples("arm_panel") > count_samples("armrest", "arm_post"):
        lower, upper = np.quantile(removed, [0.003, 0.997], axis=0)
        lower[0] = min(contact_x, np.quantile(removed[:, 0], 0.1), upper[0] - _MIN_PANEL_THICKNESS)
        lower[2] = min(lower[2], seat.top - 0.01)
        upper[1:] = upper[1] + 0.01, np.clip(upper[2], seat.top + 0.1, site.height + 0.03)
        return lower, upper
    body_points = site.get_points("all seat", "all back")
    rear = np.quantile(body_points[body_points[:, 2] < seat.top + 0.05, 1], 0.99)
    upper = np.array([contact_x + _DEFAULT_PANEL_THICKNESS, rear, site.height])
    return np.array([contact_x, seat.front, seat.underside]), upper


ARM_DESIGNS = (
    Design("arms on posts", Construction.FRAME, create_post_arms),
    Design("padded arms", Construction.FRAME, partial(create_post_arms, is_padded=True)),
    Design("spindle arms", Construction.FRAME, create_spindle_arms),
    Design("slatted arms", Construction.JOINERY, partial(create_spindle_arms, is_flat=True)),
    Design("scroll arms", Construction.JOINERY, create_scroll_arms),
    Design("cross-braced arms", Construction.JOINERY, create_cross_arms),
    Design("bent arms", Construction.FRAME, create_bentwood_arms),
    Design("sloping arms", Construction.FRAME, create_sloping_arms),
    Design(
        "padded loop arms",
        Construction.METAL,
        partial(create_loop_arms, mounts=(0.26, 0.74), span=(0.2, 0.8), bend_radius=0.05, is_padded=True),
    ),
    Design(
        "hoop arms",
        Construction.METAL,
        partial(create_loop_arms, mounts=(0.28, 0.72), span=(0.2, 0.8), bend_radius=0.12, is_padded=False),
    ),
    Design(
        "triangle arms",
        Construction.SWIVEL,
        partial(create_loop_arms, mounts=(0.5, 0.64), span=(0.12, 0.88), bend_radius=0.07, is_padded=True),
    ),
    Design("cantilever arms", Construction.METAL, partial(create_cantilever_arms, mount=0.7, span=(0.8, 0.25))),
    Design("swept-back arms", Construction.METAL, partial(create_cantilever_arms, mount=0.42, span=(0.2, 0.76))),
    Design("T arms", Construction.SWIVEL, create_tee_arms),
    Design("track arms", Construction.UPHOLSTERY, create_upholstered_arms),
    Design("rounded arms", Construction.UPHOLSTERY, partial(create_upholstered_arms, is_rounded=True)),
    Design("rolled arms", Construction.UPHOLSTERY, partial(create_upholstered_arms, top="roll")),
    Design("pillow-top arms", Construction.UPHOLSTERY, partial(create_upholstered_arms, top="pillow")),
    Design("board-topped arms", Construction.UPHOLSTERY, partial(create_upholstered_arms, top="board")),
    Design("slope arms", Construction.UPHOLSTERY, partial(create_upholstered_arms, drop=0.6)),
    Design("flared arms", Construction.UPHOLSTERY, partial(create_upholstered_arms, flare=0.06)),
)
