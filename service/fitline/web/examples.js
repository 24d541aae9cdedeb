// Made-up tables to try, each from a known formula plus noise. The last column is the target.

function csv(name, header, count, row) {
  // A seeded generator, so that an example is the same on every visit.
  let state = 20240229;
  const uniform = () => (state = (state * 48271) % 2147483647) / 2147483647;
  const between = (low, high) => Math.round(low + (high - low) * uniform());
  const noise = (size) => size * 2 * (uniform() + uniform() + uniform() - 1.5);
  const rows = Array.from({ length: count }, (_, index) => row({ index, between, noise }));
  return new File([[header, ...rows].join("\n"), "\n"], name, { type: "text/csv" });
}

export const EXAMPLES = [
  {
    title: "Rents",
    options: { test_size: "0.2", name: "rents" },
    file: csv("rents.csv", "area,floor,district,rent", 240, ({ between, noise }) => {
      const [area, floor] = [between(25, 130), between(0, 9)];
      const [district, extra] = [
        ["centre", 260],
        ["harbour", 120],
        ["hills", 0],
      ][between(0, 2)];
      return [area, floor, district, Math.round(210 + 9.5 * area + 14 * floor + extra + noise(70))];
    }),
  },
  {
    title: "Braking",
    options: { degree: "2", learning_rate: "0.02", name: "braking" },
    file: csv("braking.csv", "speed,metres", 80, ({ between, noise }) => {
      const speed = between(20, 140);
      return [speed, (0.28 * speed + 0.0055 * speed ** 2 + noise(4)).toFixed(1)];
    }),
  },
  {
    title: "Visits",
    options: { degree: "auto", name: "visits" },
    file: csv("visits.csv", "day,weekend,visits", 366, ({ index, noise }) => {
      const day = new Date(Date.UTC(2024, 0, 1 + index));
      const weekend = day.getUTCDay() % 6 === 0;
      const visits = 400 + 5 * index - 0.009 * index ** 2 + (weekend ? 150 : 0) + noise(45);
      return [day.toISOString().slice(0, 10), weekend ? "yes" : "no", Math.round(visits)];
    }),
  },
  {
    title: "Juice",
    options: { formula: "log(sales) ~ brand*log(price)", std_errors: "robust", name: "juice" },
    file: csv("juice.csv", "brand,price,sales", 240, ({ between, noise }) => {
      const [brand, base, elasticity] = [
        ["budget", 900, -2.2],
        ["classic", 1100, -1.3],
        ["premium", 1000, -0.6],
      ][between(0, 2)];
      const price = between(120, 380) / 100;
      return [brand, price, Math.round(base * price ** elasticity * Math.exp(noise(0.1)))];
    }),
  },
];
