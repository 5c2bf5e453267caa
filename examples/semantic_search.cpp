// Usage: semantic_search EMBEDDER_FOLDER RERANKER_FOLDER QUERY < documents.txt
// Embeddings find the nearest lines, and a reranker, which is slower and more exact, orders those.
#include <algorithm>
#include <attend/tasks/reranker.hpp>
#include <attend/tasks/text_embedder.hpp>
#include <iostream>

int main(int argc, char** argv) try {
  if (argc != 4) throw attend::Error("usage: semantic_search EMBEDDER_FOLDER RERANKER_FOLDER QUERY < LINES");
  std::vector<std::string> documents;
  for (std::string line; std::getline(std::cin, line);) documents.push_back(line);

  const auto embedder = attend::TextEmbedder::load(argv[1]);
  const attend::Embedding query = embedder.embed(argv[3]);
  std::vector<std::pair<float, std::string_view>> nearest;
  for (const attend::Embedding& document : embedder.embed(documents))  // keep these, to search again
    nearest.emplace_back(attend::cosine_similarity(query, document), documents[nearest.size()]);
  std::sort(nearest.rbegin(), nearest.rend());

  std::vector<std::string_view> candidates(std::min<std::size_t>(nearest.size(), 10));
  for (std::size_t i = 0; i < candidates.size(); ++i) candidates[i] = nearest[i].second;
  for (const attend::Relevance& result : attend::Reranker::load(argv[2]).rerank(argv[3], candidates))
    std::cout << result.score << ' ' << candidates[result.index] << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
