// Greedy decoding with a decoder-only transformer of the given width: about 240 kernels for each token, then the
// logits are read back. The layers share their weights. The time is for one token.
#pragma once

#include "../../sycl/memory.hpp"
#include "../rows.hpp"

// The model is written once, over two operations that run either as kernels or as the host's reference loops.
struct OnDevice {
  sycl::queue &q;

  template <class Body> void each(size_t count, Body body) {
    q.parallel_for(sycl::range<1>(count), [=](sycl::id<1> i) { body(i); });
  }
  // For each row i: store(i, the sum of term(i, j) over the columns j).
  template <class Term, class Store> void sums(size_t rows, size_t columns, Term term, Store store) {
    constexpr size_t kGroup = 64;
    q.parallel_for(sycl::nd_range<1>(rows * kGroup, kGroup), [=](sycl::nd_item<1> item) {
      float sum = 0;
      for (size_t j = item.get_local_id(0); j < columns; j += kGroup) sum += term(item.get_group(0), j);
      sum = sycl::reduce_over_group(item.get_group(), sum, sycl::plus<>());
      if (item.get_group().leader())
        store(item.get_group(0), sum);
    });
  }
};

struct OnHost {
  template <class Body> void each(size_t count, Body body) {
    for (size_t i = 0; i < count; ++i) body(i);
  }
  template <class Term, class Store> void sums(size_t rows, size_t columns, Term term, Store store) {
    for (size_t i = 0; i < rows; ++i) {
      float sum = 0;
      for (size_t j = 0; j < columns; ++j) sum += term(i, j);
      store(i, sum);
    }
  }
};

template <class Executor> class Decoder {
public:
  static constexpr size_t kLayers = 20, kTokens = 8, kVocabulary = 256;

  Decoder(sycl::queue &q, Executor on, size_t width, sycl::usm::alloc kind)
      : on(on), d(width), weights(q, (12 * d + kVocabulary) * d, kind), cache(q, 2 * kLayers * kTokens * d, kind),
        state(q, 8 * d + kTokens + 1, kind), logits(q, kVocabulary, kind) {
    on.each((12 * d + kVocabulary) * d, [w = weights.get(), scale = 1 / std::sqrt(float(d))](size_t i) {
      unsigned hash = i * 2654435761u;
      hash = (hash ^ hash >> 15) * 2246822519u;
      w[i] = scale * ((hash >> 16) / 32768.0f - 1);
    });
  }

  std::vector<float> step(size_t token, size_t position) {
    const size_t d = this->d, seen = position + 1;
    float *x = state.get(), *normed = x + d, *query = normed + d, *mixed = query + d, *hidden = mixed + d;
    float *scores = hidden + 4 * d, *scale = scores + kTokens;
    const float *w = weights.get(), *embedding = w + 12 * d * d;
    auto normalize = [&] {
      on.sums(
          1, d, [=](size_t, size_t j) { return x[j] * x[j]; },
          [=](size_t, float sum) { *scale = sycl::rsqrt(sum / d + 1e-6f); });
      on.each(d, [=](size_t i) { normed[i] = x[i] * *scale; });
    };
    auto into = [](float *out) { return [=](size_t i, float sum) { out[i] = sum; }; };
    auto residual = [=](size_t i, float sum) { x[i] += sum; };

    on.each(d, [=](size_t i) { x[i] = embedding[token * d + i] * sycl::sqrt(float(d)); });
    for (size_t layer = 0; layer < kLayers; ++layer) {
      float *keys = cache.get() + 2 * layer * kTokens * d, *values = keys + kTokens * d;
      normalize();
      multiply(w, d, d, normed, into(query));
      multiply(w + d * d, d, d, normed, into(keys + position * d));
      multiply(w + 2 * d * d, d, d, normed, into(values + position * d));
      multiply(keys, seen, d, query, [=](size_t t, float sum) { scores[t] = sycl::exp(sum * sycl::rsqrt(float(d))); });
      on.each(d, [=](size_t i) {
        float total = 0, sum = 0;
        for (size_t t = 0; t < seen; ++t) total += scores[t], sum += scores[t] * values[t * d + i];
        mixed[i] = sum / total;
      });
      multiply(w + 3 * d * d, d, d, mixed, residual);
      normalize();
      multiply(w + 4 * d * d, 4 * d, d, normed, [=](size_t i, float sum) { hidden[i] = sum / (1 + sycl::exp(-sum)); });
      multiply(w + 8 * d * d, d, 4 * d, hidden, residual);
    }
    normalize();
    multiply(embedding, kVocabulary, d, normed, into(logits.get()));
    return logits.read();
  }

private:
  template <class Store>
  void multiply(const float *matrix, size_t rows, size_t columns, const float *vector, Store store) {
    on.sums(rows, columns, [=](size_t i, size_t j) { return matrix[i * columns + j] * vector[j]; }, store);
  }

  Executor on;
  size_t d;
  Memory<float> weights, cache, state, logits;
};

inline void transformer(sycl::queue &q, const std::string &name, size_t width) {
  constexpr size_t kTokens = Decoder<OnDevice>::kTokens;
  Decoder decoder(q, OnDevice{q}, width, kDevice);
  std::vector<float> logits[kTokens];
  size_t tokens[kTokens + 1] = {1};

  bench::row(
      name, kTokens,
      [&] {
        for (size_t t = 0; t < kTokens; ++t) {
          logits[t] = decoder.step(tokens[t], t);
          tokens[t + 1] = std::max_element(logits[t].begin(), logits[t].end()) - logits[t].begin();
        }
      },
      [&] {
        // The host takes most of a second for each token of a large model. Two are enough to use the cache.
        Decoder reference(q, OnHost{}, width, kPageable);
        auto close = [](float a, float b) { return std::abs(a - b) < 1e-2f; };
        for (size_t t = 0; t < (width < 1024 ? kTokens : 2); ++t) {
          const std::vector<float> expected = reference.step(tokens[t], t);
          if (!std::equal(expected.begin(), expected.end(), logits[t].begin(), close))
            return false;
        }
        return true;
      });
}
