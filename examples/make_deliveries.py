"""Write the example tables. The deliveries are made up, from a fixed seed."""

import csv
import random
from pathlib import Path

HERE = Path(__file__).parent
KM_PER_HOUR = {"bike": 16, "scooter": 24, "van": 30}
SLOWDOWN = {"clear": 1.0, "rain": 1.2, "snow": 1.6}


def delivery(number: int, draw: random.Random) -> dict[str, object]:
    vehicle = draw.choice(list(KM_PER_HOUR))
    [weather] = draw.choices(list(SLOWDOWN), weights=[6, 3, 1])
    distance = round(draw.uniform(0.5, 14), 1)
    weight = round(draw.uniform(0.2, 20), 1)
    hour = draw.randint(7, 21)
    minutes = 60 * distance / KM_PER_HOUR[vehicle] * SLOWDOWN[weather]
    if vehicle == "bike":
        minutes *= 1 + weight / 50
    elif hour in (7, 8, 9, 17, 18, 19):
        minutes *= 1.5
    minutes += draw.gauss(8, 2)
    return {
        "order_id": f"D{number:04}",
        "distance_km": distance,
        "weight_kg": "" if draw.random() < 0.05 else weight,
        "hour": hour,
        "vehicle": vehicle,
        "weather": weather,
        "arrival": "early" if minutes < 25 else "on time" if minutes < 45 else "late",
    }


def write(name: str, rows: list[dict[str, object]], columns: list[str]) -> None:
    with (HERE / name).open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(
            file, columns, extrasaction="ignore", lineterminator="\n"
        )
        writer.writeheader()
        writer.writerows(rows)


if __name__ == "__main__":
    draw = random.Random(0)
    rows = [delivery(number, draw) for number in range(1, 606)]
    write("deliveries.csv", rows[:600], list(rows[0]))
    write("new_deliveries.csv", rows[600:], list(rows[0])[:-1])
